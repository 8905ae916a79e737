#include "real/launch/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "base/stopwatch.hpp"
#include "real/failure.hpp"
#include "real/launch/hang_detector.hpp"
#include "real/session/heartbeat.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;

fs::path session_file::task(const fs::path& session, int rank) { return session / fmt::format("task.{}", rank); }
fs::path session_file::record(const fs::path& session, int rank) { return session / fmt::format("record.{}", rank); }
fs::path session_file::error(const fs::path& session, int rank) { return session / fmt::format("error.{}", rank); }
fs::path session_file::devices(const fs::path& session) { return session / "devices"; }

namespace {

Verdict parse_verdict(const std::string& text) {
  const std::size_t space = text.find(' ');
  return {static_cast<int>(parse_number(text.substr(0, space)).value_or(exit_status::run_failed)),
          text.substr(space + 1)};
}

class Supervisor {
 public:
  Supervisor(Command command, const Supervision& watch)
      : supervision_(watch),
        rank_(watch.identity.rank),
        interval_(std::clamp(watch.timeout / 10, Seconds(0.05), Seconds(2))),
        program_(command.words.front()),
        hang_detector_(watch.names, watch.timeout),
        child_(with_heartbeat(std::move(command))) {}

  std::optional<Verdict> run() {
    try {
      for (Seconds next_round; !finished(); sleep_for(Seconds(status_.finished ? 0.002 : 0.01))) {
        check_interrupt();
        if (clock_.elapsed() < next_round) continue;
        next_round = clock_.elapsed() + interval_;
        if (const auto failure = read_if_present(supervision_.session / "failure")) return parse_verdict(*failure);
        detect_hang();
      }
      return std::nullopt;
    } catch (const RunFailure& failure) {
      return claim({failure.status(), failure.what(), true});
    }
  }

 private:
  Command with_heartbeat(Command command) {
    heartbeat_.begin("starting");
    command.words.push_back(std::to_string(heartbeat_.descriptor()));
    return command;
  }

  [[nodiscard]] fs::path status_file(int rank) const { return supervision_.session / fmt::format("status.{}", rank); }

  /// The first rank's supervisor clears the session away, so it waits until the others have no more use for it.
  bool finished() {
    if (!status_.finished) {
      const auto ending = child_.ending();
      if (!ending) return false;
      if (!ending->succeeded()) fail_with(*ending);
      status_.finished = true;
      report();
    }
    while (rank_ == 0 && finished_ranks_ < supervision_.identity.ranks &&
           RankStatus::parse(read_if_present(status_file(finished_ranks_)).value_or("")).finished) {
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
      const Verdict own = parse_verdict(*error);
      throw RunFailure(fmt::format("{}: {}", name, own.message), own.status);
    }
    if (ending.status == 127) {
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
    if (std::exchange(advances_, advances) != advances) advanced_ = now;
    if (std::exchange(waits_, waits) != waits) waited_ = now;
    status_ = {status_.beat + 1,   now - advanced_,  now - std::max(advanced_, waited_),
               child_.suspended(), status_.finished, heartbeat_.activity()};
    write_atomically(status_file(rank_), status_.text());
  }

  /// The others' reports are read only when there is cause.
  void detect_hang() {
    report();
    if (status_.idle < interval_) return;
    const Seconds now = clock_.elapsed();
    for (int rank = 0; rank < supervision_.identity.ranks; ++rank) {
      hang_detector_.hear(rank, RankStatus::parse(read_if_present(status_file(rank)).value_or("")), now);
    }
    if (const auto verdict = hang_detector_.verdict(now)) throw RunFailure(*verdict);
  }

  [[nodiscard]] Verdict claim(Verdict verdict) const {
    const fs::path failure = supervision_.session / "failure";
    if (write_atomically(failure, fmt::format("{} {}", verdict.status, verdict.message), false)) return verdict;
    return parse_verdict(read_if_present(failure).value_or(""));
  }

  const Supervision& supervision_;
  int rank_;
  Seconds interval_;
  std::string program_;
  Stopwatch clock_;
  Heartbeat heartbeat_;
  HangDetector hang_detector_;
  RankStatus status_;
  /// The heartbeat's counts as last seen, and when they changed.
  std::uint64_t advances_ = 0;
  std::uint64_t waits_ = 0;
  Seconds advanced_;
  Seconds waited_;
  int finished_ranks_ = 0;
  ProcessTree child_;
};

}  // namespace

std::optional<Verdict> supervise_rank(Command command, const Supervision& watch) {
  return Supervisor(std::move(command), watch).run();
}

}  // namespace gputwin::real
