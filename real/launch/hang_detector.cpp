#include "real/launch/hang_detector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/io/quantity_text.hpp"

namespace gputwin::real {
namespace {

/// The order runs from the likeliest cause of a standstill to the least likely.
enum class Symptom : std::uint8_t { lost, suspended, silent, waiting, none };
constexpr auto symptom_texts = std::to_array<std::string_view>(
    {"can no longer be reached", "has been suspended", "does not respond", "waits for others"});

}  // namespace

std::string RankStatus::text() const {
  return fmt::format("{} {} {} {:d} {:d} {}", beat, idle.value(), silent.value(), suspended, finished, activity);
}

RankStatus RankStatus::parse(const std::string& text) {
  RankStatus status;
  double idle = 0;
  double silent = 0;
  std::istringstream stream(text);
  stream >> status.beat >> idle >> silent >> status.suspended >> status.finished >> std::ws;
  std::getline(stream, status.activity);
  status.idle = Seconds(idle);
  status.silent = Seconds(silent);
  return status;
}

HangDetector::HangDetector(std::vector<std::string> names, Seconds timeout)
    : names_(std::move(names)), timeout_(timeout), latest_(names_.size()) {}

void HangDetector::update(int rank, const RankStatus& status, Seconds now) {
  if (status.beat != latest_[rank].status.beat) latest_[rank] = {status, now};
}

std::optional<std::string> HangDetector::diagnosis(Seconds now) const {
  const Seconds long_time = timeout_ / 2;
  std::vector<Symptom> symptoms;
  for (const auto& [status, at] : latest_) {
    Symptom& symptom = symptoms.emplace_back(Symptom::none);
    if (status.finished) continue;
    if (status.idle + (now - at) < timeout_) return std::nullopt;
    symptom = status.silent > long_time ? Symptom::silent : Symptom::waiting;
    if (status.suspended) symptom = Symptom::suspended;
    if (now - at > long_time) symptom = Symptom::lost;
  }
  const Symptom worst = std::ranges::min(symptoms);
  if (worst == Symptom::none) return std::nullopt;
  constexpr std::size_t most_named = 4;
  std::vector<std::string> named;
  for (std::size_t rank = 0; rank < symptoms.size() && named.size() < most_named; ++rank) {
    const std::string& activity = latest_[rank].status.activity;
    if (symptoms[rank] != worst) continue;
    named.push_back(fmt::format("{} {}{}", names_[rank], symptom_texts.at(static_cast<std::size_t>(worst)),
                                activity.empty() ? "" : ", while " + activity));
  }
  const auto others = std::ranges::count(symptoms, worst) - std::ssize(named);
  return fmt::format("nothing has moved for {}: {}{}. If the work is only slow, raise --timeout", to_text(timeout_),
                     fmt::join(named, "; "), others > 0 ? fmt::format("; and {} more", others) : "");
}

}  // namespace gputwin::real
