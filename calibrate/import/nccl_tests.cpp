#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "calibrate/import/nccl_log.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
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

/// Gives an empty text for a run that can be used.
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

/// A host whose lines were cut had as many ranks as the others.
std::vector<NodeFacts> nodes_in(const NcclRun& run, const RankLayout& layout, const NcclLog& log) {
  std::map<std::string, NodeFacts> by_host;
  for (const auto& [index, rank] : run.ranks) by_host[rank.host].gpus.push_back({.name = rank.gpu});
  const std::size_t per_node = !layout.whole && layout.nodes ? layout.ranks / *layout.nodes : 0;
  std::vector<NodeFacts> nodes;
  for (auto& [host, facts] : by_host) {
    if (!host.empty() && host != "localhost") facts.hosts = {host};
    facts.gpus.resize(std::min<std::size_t>(std::max(facts.gpus.size(), per_node), limits::gpus_per_node),
                      facts.gpus.back());
    facts.may_have_more_gpus = true;
    facts.nics = log.nics;
    nodes.push_back(std::move(facts));
  }
  return nodes;
}

int hosts_in(const NcclRun& run) {
  std::set<std::string_view> hosts;
  for (const auto& [index, rank] : run.ranks) hosts.insert(rank.host);
  return static_cast<int>(hosts.size());
}

/// Every collective that needs a peer prints no bus bandwidth without one.
bool moves_nothing(const NcclRun& run) {
  return run.ranks.size() == 1 && run.ranks.contains(0) &&
         std::ranges::none_of(run.rows, [](const NcclRun::Row& row) { return row.bus.positive(); });
}

class NcclTestsReader {
 public:
  NcclTestsReader(const ToolOutput& output, const ImportHints& hints)
      : output_(output), hints_(hints), log_(parse_nccl_log(output)) {}

  Findings read() {
    std::vector<NcclRun> usable;
    std::string first_flaw = "it has no table of times";
    for (const NcclRun& run : log_.runs) {
      const std::string flaw = flaw_in(run);
      if (flaw.empty()) {
        usable.push_back(run);
        continue;
      }
      if (findings_.notes.empty()) first_flaw = flaw;
      note(run.line, "a run is skipped: " + flaw);
    }
    if (usable.empty()) throw FailedRun(why_none_is_usable(first_flaw));
    if (log_.failure) note(*log_.failure, "a run failed here; the rows before it are used");
    for (const std::size_t line : log_.broken_rows) note(line, "a row is skipped: it is cut short or has no time");
    std::vector<NcclRun> runs = joined(std::move(usable));
    if (hints_.of_one_log && runs.size() == 1 && hints_.nodes > hosts_in(runs[0])) runs[0].elided = true;
    for (NcclRun& run : runs) add(std::move(run));
    return std::move(findings_);
  }

 private:
  void note(std::size_t line, std::string_view text) {
    findings_.notes.push_back(fmt::format("line {}: {}", line + 1, text));
  }

  void assume(std::string guess) {
    if (std::ranges::count(findings_.assumed, guess) == 0) findings_.assumed.push_back(std::move(guess));
  }

  [[nodiscard]] std::string why_none_is_usable(std::string_view first_flaw) const {
    if (log_.failure) return output_.message(*log_.failure, "the run failed here; mend that and run it again");
    if (!log_.broken_rows.empty())
      return output_.message(log_.broken_rows.front(), "no row can be read; give the table as nccl-tests prints it");
    return output_.message(fmt::format("no run can be used: {}; run nccl-tests again", first_flaw));
  }

  void add_lone_gpu(const NcclRun& run, std::string_view remark) {
    std::ranges::copy(nodes_in(run, {.whole = true}, log_), std::back_inserter(findings_.nodes));
    note(run.line, fmt::format("a run on one GPU times no link, so only the GPU is noted{}", remark));
  }

  /// People keep the Rank lines of the first table alone.
  void borrow_ranks(NcclRun& run, CollectiveOp op) {
    const auto ranks = static_cast<int>(whole_list_.size());
    if (!run.ranks.empty() || ranks < 2 || hints_.nodes || hints_.ranks || !ranks_in_table(run, op).holds(ranks))
      return;
    run.ranks = whole_list_;
    assume(
        "a table without Rank lines is taken to have the ranks of the run above it; import again with --ranks and "
        "--nodes");
  }

  void add(NcclRun run) {
    if (moves_nothing(run)) {
      add_lone_gpu(run, "");
      return;
    }
    const auto [op, evidence] = collective_of_run(run, output_, hints_);
    borrow_ranks(run, op);
    const RankLayout layout = layout_of(run, op, hints_);
    if (layout.ranks == 0) {
      output_.fail(run.line,
                   R"(this run does not show how many ranks it had; keep its "Rank" lines, or import it with --ranks)");
    }
    if (layout.ranks == 1) {
      add_lone_gpu(run, "; import again with --ranks if other Rank lines were cut");
      return;
    }
    if (!evidence.empty()) note(run.line, fmt::format("the collective is {}, {}", name_of(op), evidence));
    for (const std::string& guess : layout.guesses) assume(guess);
    if (layout.whole) whole_list_ = run.ranks;
    add_curve(run, op, layout);
  }

  void add_curve(const NcclRun& run, CollectiveOp op, const RankLayout& layout) {
    Measurement curve{.op = op,
                      .ranks = layout.ranks,
                      .nodes = layout.nodes,
                      .one_thread = run.one_thread,
                      .samples = samples_of(run)};
    std::set<std::string> gpus;
    for (NodeFacts& node : nodes_in(run, layout, log_)) {
      curve.hosts.insert(curve.hosts.end(), node.hosts.begin(), node.hosts.end());
      for (const CardFacts& gpu : node.gpus) gpus.insert(gpu.name);
      findings_.nodes.push_back(std::move(node));
    }
    gpus.erase("");
    curve.gpus.assign(gpus.begin(), gpus.end());
    if (curve.nodes != 1) findings_.network = log_.network;
    findings_.measurements.push_back(std::move(curve));
  }

  const ToolOutput& output_;
  const ImportHints& hints_;
  NcclLog log_;
  /// These are the ranks of the last run that listed them all.
  std::map<int, NcclRun::Rank> whole_list_;
  Findings findings_{.kind = "nccl-tests log"};
};

}  // namespace

bool is_nccl_tests(const ToolOutput& output) {
  const std::string_view text = output.text();
  return (contains(text, "algbw") && contains(text, "busbw")) || contains(text, "# nThread") ||
         contains(text, "Test NCCL failure") || contains(text, "Test CUDA failure") ||
         std::ranges::any_of(output.lines(), [](std::string_view line) { return is_nccl_row(split(line)); });
}

Findings read_nccl_tests(const ToolOutput& output, const ImportHints& hints) {
  return NcclTestsReader(output, hints).read();
}

}  // namespace gputwin::calibrate
