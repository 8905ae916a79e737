#include "sim/replay/matching.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace gputwin::sim {
namespace {

using Member = MatchedTransfer::Member;

class Matcher {
 public:
  explicit Matcher(const std::vector<RankTrace>& traces) : traces_(traces) {}

  Matching run() {
    // The transfers are filed by group, and then by trace.
    std::map<ProcessGroup, std::map<int, std::vector<Member>>> issued;
    for (int trace = 0; trace < std::ssize(traces_); ++trace) {
      for (int op = 0; op < std::ssize(traces_[trace].ops); ++op) {
        const TracedOp& traced = traces_[trace].ops[op];
        if (traced.kind != TracedKind::transfer) continue;
        if (traced.transfer.group) {
          issued[traces_[trace].groups[*traced.transfer.group]][trace].push_back({trace, op});
        } else {
          add({{trace, op}});
        }
      }
    }
    for (const auto& [group, by_trace] : issued) pair_up(by_trace);
    align_clocks();
    for (const std::vector<Member>& members : candidates_) {
      if (overlap(members)) {
        add(members);
      } else {
        add_apart(members);
      }
    }
    if (apart_ > 0) {
      matching_.warnings.push_back(fmt::format(
          "{} transfers do not match those of the other traces, so they do not hold the ranks together", apart_));
    }
    return std::move(matching_);
  }

 private:
  [[nodiscard]] const TracedOp& op_of(const Member& member) const { return traces_[member.trace].ops[member.op]; }
  [[nodiscard]] Seconds start_of(const Member& member) const {
    return matching_.offsets[member.trace] + op_of(member).start;
  }
  [[nodiscard]] Seconds end_of(const Member& member) const { return start_of(member) + op_of(member).duration; }

  void add(const std::vector<Member>& members) {
    MatchedTransfer matched{.transfer = op_of(members.front()).transfer, .members = members};
    if (matched.transfer.group) matched.ranks = traces_[members.front().trace].groups[*matched.transfer.group].ranks;
    for (const Member& member : members) {
      matched.transfer.input = std::max(matched.transfer.input, op_of(member).transfer.input);
      matched.shortest = std::min(matched.shortest, op_of(member).duration);
    }
    matching_.transfers.push_back(std::move(matched));
  }

  void add_apart(const std::vector<Member>& members) {
    for (const Member& member : members) add({member});
    apart_ += members.size();
  }

  void pair_up(const std::map<int, std::vector<Member>>& by_trace) {
    const std::vector<Member>& first = by_trace.begin()->second;
    const auto kind = [this](const Member& member) { return op_of(member).transfer.op; };
    if (!std::ranges::all_of(
            by_trace, [&](const auto& entry) { return std::ranges::equal(entry.second, first, {}, kind, kind); })) {
      for (const auto& [trace, members] : by_trace) add_apart(members);
      return;
    }
    for (std::size_t number = 0; number < first.size(); ++number) {
      std::vector<Member>& together = candidates_.emplace_back();
      for (const auto& [trace, members] : by_trace) together.push_back(members[number]);
    }
  }

  /// Hosts' clocks differ, but a collective ends at about one moment on all its ranks.
  void align_clocks() {
    std::vector<Seconds>& offsets = matching_.offsets;
    offsets.resize(traces_.size());
    const std::optional<RankTrace::Clock>& reference = traces_.front().clock;
    std::vector<std::vector<const std::vector<Member>*>> shared(traces_.size());
    for (const std::vector<Member>& members : candidates_) {
      for (std::size_t i = 1; i < members.size(); ++i) shared[members[i].trace].push_back(&members);
    }
    for (int trace = 1; trace < std::ssize(traces_); ++trace) {
      const std::optional<RankTrace::Clock>& clock = traces_[trace].clock;
      if (!reference || !clock) return;
      std::vector<double> leads;
      for (const std::vector<Member>* members : shared[trace]) {
        leads.push_back(
            (end_of(members->front()) - end_of(*std::ranges::find(*members, trace, &Member::trace))).value());
      }
      std::ranges::sort(leads);
      offsets[trace] = leads.empty() ? clock->origin - reference->origin : Seconds(leads[leads.size() / 2]);
    }
    const Seconds earliest = std::ranges::min(offsets);
    for (Seconds& offset : offsets) offset -= earliest;
  }

  /// Ranks that were not in a transfer at the same time did not wait for each other in it.
  [[nodiscard]] bool overlap(const std::vector<Member>& members) const {
    constexpr Seconds clock_error = microseconds(50);
    Seconds last_start;
    Seconds first_end = Seconds::unlimited();
    for (const Member& member : members) {
      last_start = std::max(last_start, start_of(member));
      first_end = std::min(first_end, end_of(member));
    }
    return !traces_.front().clock || last_start <= first_end + clock_error;
  }

  const std::vector<RankTrace>& traces_;
  Matching matching_;
  std::vector<std::vector<Member>> candidates_;
  std::size_t apart_ = 0;
};

}  // namespace

Matching match_transfers(const std::vector<RankTrace>& traces) { return Matcher(traces).run(); }

}  // namespace gputwin::sim
