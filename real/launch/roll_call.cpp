#include "real/launch/roll_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/io/quantity_text.hpp"

namespace gputwin::real {
namespace {

/// From the likeliest cause of a standstill to the least likely.
enum class Symptom : std::uint8_t { lost, suspended, silent, waiting, none };
constexpr auto symptom_texts = std::to_array<std::string_view>(
    {"can no longer be reached", "has been suspended", "does not respond", "waits for others"});

}  // namespace

std::string Vitals::text() const {
  return fmt::format("{} {} {} {:d} {:d} {}", beat, idle.value(), silent.value(), suspended, finished, activity);
}

Vitals Vitals::parse(const std::string& text) {
  Vitals vitals;
  double idle = 0;
  double silent = 0;
  std::istringstream stream(text);
  stream >> vitals.beat >> idle >> silent >> vitals.suspended >> vitals.finished >> std::ws;
  std::getline(stream, vitals.activity);
  vitals.idle = Seconds(idle);
  vitals.silent = Seconds(silent);
  return vitals;
}

RollCall::RollCall(std::vector<std::string> names, Seconds timeout)
    : names_(std::move(names)), timeout_(timeout), heard_(names_.size()) {}

void RollCall::hear(int rank, const Vitals& vitals, Seconds now) {
  if (vitals.beat != heard_[rank].vitals.beat) heard_[rank] = {vitals, now};
}

std::optional<std::string> RollCall::verdict(Seconds now) const {
  const Seconds long_time = timeout_ / 2;
  std::vector<Symptom> symptoms;
  for (const auto& [vitals, at] : heard_) {
    Symptom& symptom = symptoms.emplace_back(Symptom::none);
    if (vitals.finished) continue;
    if (vitals.idle + (now - at) < timeout_) return std::nullopt;
    symptom = vitals.silent > long_time ? Symptom::silent : Symptom::waiting;
    if (vitals.suspended) symptom = Symptom::suspended;
    if (now - at > long_time) symptom = Symptom::lost;
  }
  const Symptom worst = std::ranges::min(symptoms);
  if (worst == Symptom::none) return std::nullopt;
  constexpr std::size_t most_named = 4;
  std::vector<std::string> named;
  for (std::size_t rank = 0; rank < symptoms.size() && named.size() < most_named; ++rank) {
    const std::string& activity = heard_[rank].vitals.activity;
    if (symptoms[rank] != worst) continue;
    named.push_back(fmt::format("{} {}{}", names_[rank], symptom_texts.at(static_cast<std::size_t>(worst)),
                                activity.empty() ? "" : ", while " + activity));
  }
  const auto others = std::ranges::count(symptoms, worst) - std::ssize(named);
  return fmt::format("nothing has moved for {}: {}{}. If the work is only slow, raise --timeout", to_text(timeout_),
                     fmt::join(named, "; "), others > 0 ? fmt::format("; and {} more", others) : "");
}

}  // namespace gputwin::real
