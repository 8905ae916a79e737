#include "real/launch/supervisor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "base/stopwatch.hpp"
#include "real/failure.hpp"
#include "real/session/heartbeat.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

/// The order runs from the likeliest cause of a standstill to the least likely.
enum class Symptom : std::uint8_t { lost, suspended, silent, waiting, none };
constexpr auto symptom_texts = std::to_array<std::string_view>(
    {"can no longer be reached", "has been suspended", "does not respond", "waits for others"});

}  // namespace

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

fs::path session_file::task(const fs::path& session, int rank) { return session / fmt::format("task.{}", rank); }
fs::path session_file::record(const fs::path& session, int rank) { return session / fmt::format("record.{}", rank); }
fs::path session_file::error(const fs::path& session, int rank) { return session / fmt::format("error.{}", rank); }
fs::path session_file::devices(const fs::path& session) { return session / "devices"; }

namespace {

RankFailure parse_failure(const std::string& text) {
  const std::size_t space = text.find(' ');
  return {static_cast<int>(parse_number(text.substr(0, space)).value_or(exit_status::run_failed)),
          text.substr(space + 1)};
}

class Supervisor {
 public:
  Supervisor(Command command, const Supervision& supervision)
      : supervision_(supervision),
        rank_(supervision.identity.rank),
        interval_(std::clamp(supervision.timeout / 10, Seconds(0.05), Seconds(2))),
        program_(command.words.front()),
        hang_detector_(supervision.names, supervision.timeout),
        child_(with_heartbeat(std::move(command))) {}

  std::optional<RankFailure> run() {
    try {
      for (Seconds next_round; !finished(); sleep_for(Seconds(status_.finished ? 0.002 : 0.01))) {
        check_interrupt();
        if (clock_.elapsed() < next_round) continue;
        next_round = clock_.elapsed() + interval_;
        if (const auto failure = read_if_present(supervision_.session / "failure")) return parse_failure(*failure);
        detect_hang();
      }
      return std::nullopt;
    } catch (const RunFailure& failure) {
      return claim({failure.status(), failure.what(), /*reports=*/true});
    }
  }

 private:
  Command with_heartbeat(Command command) {
    heartbeat_.begin("starting");
    command.words.push_back(std::to_string(heartbeat_.descriptor()));
    return command;
  }

  [[nodiscard]] fs::path status_file(int rank) const { return supervision_.session / fmt::format("status.{}", rank); }

  [[nodiscard]] RankStatus reported_by(int rank) const {
    const std::string text = read_if_present(status_file(rank)).value_or("");
    return text.empty() ? RankStatus() : decode<RankStatus>(text);
  }

  /// The first rank's supervisor clears the session away, so it waits until the others have no more use for it.
  bool finished() {
    if (!status_.finished) {
      const auto ending = child_.ending();
      if (!ending) return false;
      if (!ending->succeeded()) fail_with(*ending);
      status_.finished = true;
      report();
    }
    while (rank_ == 0 && finished_ranks_ < supervision_.identity.ranks && reported_by(finished_ranks_).finished) {
      ++finished_ranks_;
    }
    return rank_ > 0 || finished_ranks_ == supervision_.identity.ranks;
  }

  [[noreturn]] void fail_with(const Ending& ending) const {
    check_interrupt();
    // A rank that ends by itself may only have noticed the death of another, whose supervisor should speak first.
    if (ending.signal == 0 && supervision_.identity.ranks > 1) sleep_for(Seconds(0.3));
    const std::string& name = supervision_.names[rank_];
    if (const auto error = read_if_present(session_file::error(supervision_.session, rank_))) {
      const RankFailure own = parse_failure(*error);
      throw RunFailure(fmt::format("{}: {}", name, own.message), own.status);
    }
    if (ending.status == cannot_start_status) {
      throw RunFailure(
          fmt::format("{}: {} cannot start; put the libraries that `ldd` misses on LD_LIBRARY_PATH", name, program_),
          exit_status::missing_component);
    }
    throw RunFailure(fmt::format("{} {}, while {}", name, ending.text(), heartbeat_.activity()));
  }

  void report() {
    const Seconds now = clock_.elapsed();
    const std::uint64_t advances = heartbeat_.advances();
    const std::uint64_t waits = heartbeat_.waits();
    if (advances != advances_) advanced_ = now;
    if (waits != waits_) waited_ = now;
    advances_ = advances;
    waits_ = waits;
    ++status_.beat;
    status_.idle = now - advanced_;
    status_.silent = now - std::max(advanced_, waited_);
    status_.suspended = child_.suspended();
    status_.activity = heartbeat_.activity();
    write_atomically(status_file(rank_), encode(status_));
  }

  /// The others' reports are read only when there is cause.
  void detect_hang() {
    report();
    if (status_.idle < interval_) return;
    const Seconds now = clock_.elapsed();
    for (int rank = 0; rank < supervision_.identity.ranks; ++rank) hang_detector_.update(rank, reported_by(rank), now);
    if (const auto diagnosis = hang_detector_.diagnosis(now)) throw RunFailure(*diagnosis);
  }

  /// The first supervisor to record a failure reports it, and the others take that one as their own.
  [[nodiscard]] RankFailure claim(RankFailure failure) const {
    const fs::path file = supervision_.session / "failure";
    if (write_atomically(file, fmt::format("{} {}", failure.status, failure.message), false)) return failure;
    return parse_failure(read_if_present(file).value_or(""));
  }

  const Supervision& supervision_;
  int rank_;
  Seconds interval_;
  std::string program_;
  Stopwatch clock_;
  Heartbeat heartbeat_;
  HangDetector hang_detector_;
  RankStatus status_;
  /// These are the heartbeat's counts as last seen, and the times when they changed.
  std::uint64_t advances_ = 0;
  std::uint64_t waits_ = 0;
  Seconds advanced_;
  Seconds waited_;
  int finished_ranks_ = 0;
  ProcessTree child_;
};

}  // namespace

std::optional<RankFailure> supervise_rank(Command command, const Supervision& supervision) {
  return Supervisor(std::move(command), supervision).run();
}

}  // namespace gputwin::real
