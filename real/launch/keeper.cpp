#include "real/launch/keeper.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/io/quantity_text.hpp"
#include "real/failure.hpp"
#include "real/launch/pulse.hpp"
#include "real/launch/roll_call.hpp"
#include "real/stopwatch.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;

fs::path note::task(const fs::path& session, int rank) { return session / fmt::format("task.{}", rank); }
fs::path note::record(const fs::path& session, int rank) { return session / fmt::format("record.{}", rank); }
fs::path note::error(const fs::path& session, int rank) { return session / fmt::format("error.{}", rank); }
fs::path note::devices(const fs::path& session) { return session / "devices"; }

namespace {

Verdict parse_verdict(const std::string& text) {
  const std::size_t space = text.find(' ');
  return {static_cast<int>(parse_number(text.substr(0, space)).value_or(exit_status::run_failed)),
          text.substr(space + 1)};
}

class Keeper {
 public:
  Keeper(Command command, const Watch& watch)
      : watch_(watch),
        rank_(watch.identity.rank),
        interval_(std::clamp(watch.timeout / 10, Seconds(0.05), Seconds(2))),
        program_(command.words.front()),
        roll_(watch.names, watch.timeout),
        child_(with_pulse(std::move(command))) {}

  std::optional<Verdict> run() {
    try {
      for (Seconds next_round; !finished(); sleep_for(Seconds(vitals_.finished ? 0.002 : 0.01))) {
        check_interrupt();
        if (clock_.elapsed() < next_round) continue;
        next_round = clock_.elapsed() + interval_;
        if (const auto failure = read_note(watch_.session / "failure")) return parse_verdict(*failure);
        call_roll();
      }
      return std::nullopt;
    } catch (const RunFailure& failure) {
      return claim({failure.status(), failure.what(), true});
    }
  }

 private:
  Command with_pulse(Command command) {
    pulse_.begin("starting");
    command.words.push_back(std::to_string(pulse_.descriptor()));
    return command;
  }

  [[nodiscard]] fs::path vitals_of(int rank) const { return watch_.session / fmt::format("vitals.{}", rank); }

  /// The first rank's keeper clears the session away, so it waits until the others have no more use for it.
  bool finished() {
    if (!vitals_.finished) {
      const auto ending = child_.ending();
      if (!ending) return false;
      if (!ending->succeeded()) fail_with(*ending);
      vitals_.finished = true;
      report();
    }
    while (rank_ == 0 && finished_ranks_ < watch_.identity.ranks &&
           Vitals::parse(read_note(vitals_of(finished_ranks_)).value_or("")).finished) {
      ++finished_ranks_;
    }
    return rank_ > 0 || finished_ranks_ == watch_.identity.ranks;
  }

  [[noreturn]] void fail_with(const Ending& ending) const {
    check_interrupt();
    // A rank that ends by itself may only have noticed the death of another, whose keeper should speak first.
    if (ending.signal == 0 && watch_.identity.ranks > 1) sleep_for(Seconds(0.3));
    const std::string& name = watch_.names[rank_];
    if (const auto error = read_note(note::error(watch_.session, rank_))) {
      const Verdict own = parse_verdict(*error);
      throw RunFailure(fmt::format("{}: {}", name, own.message), own.status);
    }
    if (ending.status == 127) {
      throw RunFailure(
          fmt::format("{}: {} cannot start; put the libraries that `ldd` misses on LD_LIBRARY_PATH", name, program_),
          exit_status::missing_component);
    }
    throw RunFailure(fmt::format("{} {}, while {}", name, ending.text(), pulse_.activity()));
  }

  void report() {
    const Seconds now = clock_.elapsed();
    const std::uint64_t advances = pulse_.advances();
    const std::uint64_t waits = pulse_.waits();
    if (std::exchange(advances_, advances) != advances) advanced_ = now;
    if (std::exchange(waits_, waits) != waits) waited_ = now;
    vitals_ = {vitals_.beat + 1,   now - advanced_,  now - std::max(advanced_, waited_),
               child_.suspended(), vitals_.finished, pulse_.activity()};
    write_note(vitals_of(rank_), vitals_.text());
  }

  /// The others' reports are read only when there is cause.
  void call_roll() {
    report();
    if (vitals_.idle < interval_) return;
    const Seconds now = clock_.elapsed();
    for (int rank = 0; rank < watch_.identity.ranks; ++rank) {
      roll_.hear(rank, Vitals::parse(read_note(vitals_of(rank)).value_or("")), now);
    }
    if (const auto verdict = roll_.verdict(now)) throw RunFailure(*verdict);
  }

  [[nodiscard]] Verdict claim(Verdict verdict) const {
    const fs::path failure = watch_.session / "failure";
    if (write_note(failure, fmt::format("{} {}", verdict.status, verdict.message), false)) return verdict;
    return parse_verdict(read_note(failure).value_or(""));
  }

  const Watch& watch_;
  int rank_;
  Seconds interval_;
  std::string program_;
  Stopwatch clock_;
  Pulse pulse_;
  RollCall roll_;
  Vitals vitals_;
  /// The pulse's counts as last seen, and when they changed.
  std::uint64_t advances_ = 0;
  std::uint64_t waits_ = 0;
  Seconds advanced_;
  Seconds waited_;
  int finished_ranks_ = 0;
  Process child_;
};

}  // namespace

std::optional<Verdict> keep_rank(Command command, const Watch& watch) {
  return Keeper(std::move(command), watch).run();
}

}  // namespace gputwin::real
