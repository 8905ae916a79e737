#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "calibrate/import/nccl_collective.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin {
namespace {

/// Some scripts launch the program once for each size.
std::vector<NcclRun> joined(std::vector<NcclRun> runs) {
  std::vector<NcclRun> series;
  for (NcclRun& run : runs) {
    NcclRun* last = series.empty() ? nullptr : &series.back();
    const bool goes_on = last != nullptr && (run.program.empty() || run.program == last->program) &&
                         run.ranks == last->ranks && run.reduction == last->reduction && run.root == last->root &&
                         run.rows.front().bytes > last->rows.back().bytes;
    if (goes_on) {
      last->rows.insert(last->rows.end(), run.rows.begin(), run.rows.end());
    } else {
      series.push_back(std::move(run));
    }
  }
  return series;
}

/// Empty for a run that can be used.
std::string flaw_in(const NcclRun& run) {
  if (run.rows.empty()) return "it failed or was cut off before any timing";
  if (run.wrong_results) return "it FAILED its check of the results";
  if (run.split) return "its ranks were split into groups";
  const bool modelled = run.program.empty() || collective_of_program(run.program);
  return modelled ? "" : fmt::format("{} is not modelled", printable(run.program));
}

/// The first rows may include setting up connections: they are far slower in one half, or than larger sizes.
std::vector<Sample> samples_of(const NcclRun& run) {
  constexpr std::size_t first_rows = 3;
  constexpr double too_slow = 2;
  std::vector<Sample> samples;
  for (const NcclRun::Row& row : run.rows) {
    const std::size_t at = samples.size();
    const bool slower_than_next = at + 1 < run.rows.size() && row.time > run.rows[at + 1].time * too_slow;
    const bool warming = at < first_rows && (row.in_place ? row.time > *row.in_place * too_slow : slower_than_next);
    samples.push_back({.bytes = row.bytes, .time = row.time, .flag = warming ? "warm-up" : ""});
  }
  return samples;
}

std::vector<NodeFacts> nodes_in(const NcclRun& run, const NcclLog& log) {
  std::map<std::string, NodeFacts> by_host;
  for (const auto& [index, rank] : run.ranks) by_host[rank.host].gpus.push_back(rank.gpu);
  std::vector<NodeFacts> nodes;
  for (auto& [host, facts] : by_host) {
    if (!host.empty() && host != "localhost") facts.hosts = {host};
    facts.may_have_more_gpus = true;
    facts.nics = log.nics;
    nodes.push_back(std::move(facts));
  }
  return nodes;
}

class Reader {
 public:
  Reader(const ToolOutput& output, const ImportHints& hints)
      : output_(output), hints_(hints), log_(parse_nccl_log(output)) {}

  Findings read() {
    std::vector<NcclRun> usable;
    std::string first_flaw = "it has no table of times";
    for (const NcclRun& run : log_.runs) {
      const std::string flaw = flaw_in(run);
      if (flaw.empty()) usable.push_back(run);
      if (!flaw.empty() && findings_.notes.empty()) first_flaw = flaw;
      if (!flaw.empty()) note(run.line, "a run is skipped: " + flaw);
    }
    if (usable.empty() && log_.failure) output_.fail(*log_.failure, "the run failed here; mend that and run it again");
    if (usable.empty() && !log_.broken_rows.empty()) {
      output_.fail(log_.broken_rows.front(), "no row can be read; give the table as nccl-tests prints it");
    }
    if (usable.empty()) output_.fail(fmt::format("no run can be used: {}; run nccl-tests again", first_flaw));
    if (log_.failure) note(*log_.failure, "a run failed here; the rows before it are used");
    for (const std::size_t line : log_.broken_rows) note(line, "a row is skipped: it is cut short or has no time");
    for (const NcclRun& run : joined(std::move(usable))) add(run);
    return std::move(findings_);
  }

 private:
  void note(std::size_t line, std::string_view text) {
    findings_.notes.push_back(fmt::format("line {}: {}", line + 1, text));
  }

  void add(const NcclRun& run) {
    const std::vector<NodeFacts> nodes = nodes_in(run, log_);
    findings_.nodes.insert(findings_.nodes.end(), nodes.begin(), nodes.end());
    if (run.ranks.size() == 1 && !ranks_in_table(run, CollectiveOp::all_reduce)) {
      note(run.line, "a run on one GPU times no link, so only the GPU is noted");
      return;
    }
    const auto [op, evidence] = identify(run, output_, hints_);
    if (!evidence.empty()) note(run.line, fmt::format("the collective is {}, {}", name_of(op), evidence));
    Measurement curve{.op = op, .one_thread = run.one_thread, .samples = samples_of(run)};
    std::set<std::string> gpus;
    for (const NodeFacts& node : nodes) {
      curve.hosts.insert(curve.hosts.end(), node.hosts.begin(), node.hosts.end());
      gpus.insert(node.gpus.begin(), node.gpus.end());
    }
    gpus.erase("");
    curve.gpus.assign(gpus.begin(), gpus.end());
    count_ranks(run, nodes, curve);
    if (curve.nodes != 1) findings_.network = log_.network;
    findings_.measurements.push_back(std::move(curve));
  }

  /// Rank lines can be missing or cut, so the table has the last word on their number.
  void count_ranks(const NcclRun& run, const std::vector<NodeFacts>& nodes, Measurement& curve) {
    const int listed = run.ranks.empty() ? 0 : run.ranks.rbegin()->first + 1;
    curve.ranks = std::max(listed, ranks_in_table(run, curve.op).value_or(0));
    if (curve.ranks < 2) {
      output_.fail(run.line, R"(this run does not show how many ranks it had; keep its "Rank" lines in the log)");
    }
    if (curve.ranks == std::ssize(run.ranks)) {
      curve.nodes = static_cast<int>(nodes.size());
      return;
    }
    int per_node = 0;
    for (const NodeFacts& node : nodes) per_node = std::max(per_node, static_cast<int>(node.gpus.size()));
    // A list that was cut within its first host does not show how many GPUs a host has.
    if (nodes.size() > 1) curve.nodes = (curve.ranks + per_node - 1) / per_node;
    if (hints_.nodes) curve.nodes = std::min(*hints_.nodes, curve.ranks);
    note(run.line, fmt::format("the table is of {} ranks and {} are listed; {}", curve.ranks, run.ranks.size(),
                               curve.nodes ? fmt::format("they are taken to be on {} nodes", *curve.nodes)
                                           : "they are taken to fill whole nodes (else give --nodes)"));
  }

  const ToolOutput& output_;
  const ImportHints& hints_;
  NcclLog log_;
  Findings findings_{.kind = "nccl-tests log"};
};

}  // namespace

bool is_nccl_tests(const ToolOutput& output) {
  const std::string_view text = output.text();
  return (contains(text, "algbw") && contains(text, "busbw")) || contains(text, "# nThread") ||
         contains(text, "Test NCCL failure") || contains(text, "Test CUDA failure");
}

Findings read_nccl_tests(const ToolOutput& output, const ImportHints& hints) { return Reader(output, hints).read(); }

}  // namespace gputwin
