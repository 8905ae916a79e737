// Works out what a log of nccl-tests does not state: the collective, and the numbers of ranks and nodes.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>

#include "base/io/text_table.hpp"
#include "base/transformed.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {
namespace {

using enum CollectiveOp;
using Ops = std::vector<CollectiveOp>;

std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) == 0; });
  return letters;
}

/// Longer names come first, so that "allreduce" is not also read as "reduce".
constexpr auto op_spellings =
    std::to_array<std::pair<std::string_view, CollectiveOp>>({{"reducescatter", reduce_scatter},
                                                              {"allreduce", all_reduce},
                                                              {"allgather", all_gather},
                                                              {"alltoall", all_to_all},
                                                              {"all2all", all_to_all},
                                                              {"broadcast", broadcast},
                                                              {"bcast", broadcast},
                                                              {"sendrecv", send_recv},
                                                              {"reduce", reduce}});

Ops named_in(const std::string& path) {
  std::string letters = letters_of(std::filesystem::path(path).filename().string());
  Ops ops;
  for (const auto& [spelling, op] : op_spellings) {
    const std::size_t at = letters.find(spelling);
    if (at == std::string::npos) continue;
    letters.replace(at, spelling.size(), " ");
    ops.push_back(op);
  }
  return ops;
}

const NcclRun::Row& fastest_row(const NcclRun& run) {
  return *std::ranges::max_element(run.rows, {}, &NcclRun::Row::bus);
}

struct Ratio {
  double value = 0;
  /// The rounding of the columns allows this much error.
  double slack = 0;
};

Ratio bus_ratio(const NcclRun& run) {
  constexpr Bandwidth rounding = gigabytes_per_second(0.0051);
  constexpr Seconds time_rounding = microseconds(0.051);
  const NcclRun::Row& row = fastest_row(run);
  const Bandwidth algorithm = row.bytes / row.time;
  return {row.bus / algorithm, rounding / algorithm + 2 * std::max(5e-5, time_rounding / row.time)};
}

bool fits_columns(CollectiveOp op, const NcclRun& run) {
  const bool shared_out = op == all_gather || op == reduce_scatter || op == all_to_all;
  const bool rooted = op == broadcast || op == reduce;
  if (const auto shares = fastest_row(run).shares; shares && (*shares > 1.5) != shared_out) return false;
  if (rooted != (run.root && *run.root != "-1")) return false;
  const bool reduces = run.reduction && !run.reduction->empty() && *run.reduction != "none";
  // sendrecv prints a reduction that it does not use.
  if (op != send_recv && reduces != (op == all_reduce || op == reduce_scatter || op == reduce)) return false;
  // Old versions give all_gather no such column, and all_to_all a blank one.
  if (op == all_gather && run.reduction == "") return false;
  if (op == all_to_all && !run.reduction) return false;
  const auto [ratio, slack] = bus_ratio(run);
  if (op == send_recv) return std::abs(ratio - 1) <= slack;
  return op != all_reduce || ratio > 1 + slack || run.ranks.empty() || run.ranks.rbegin()->first < 2 || slack > 0.3;
}

/// An all-reduce's bus bandwidth is 2 - 2 / ranks times its rate, so the rounding of the columns blurs large counts.
RankRange ranks_in_row(const NcclRun::Row& row) {
  constexpr double margin = 1.02;
  const auto ranks_at = [&](double sign) {
    const Bandwidth bus = row.bus + row.bus_rounding * (sign * margin);
    const Seconds time = row.time + row.time_rounding * (sign * margin);
    const double ratio = bus / (row.bytes / time);
    return ratio < 2 ? std::min<double>(2 / (2 - ratio), limits::gpus) : limits::gpus;
  };
  const double least = std::max(1.0, std::ceil(ranks_at(-1)));
  if (least >= limits::gpus) return {};
  return {static_cast<int>(least), static_cast<int>(std::floor(ranks_at(1)))};
}

std::string listed(const Ops& ops) {
  return fmt::format("{}", fmt::join(transformed(ops, name_of<CollectiveOp>), " or "));
}

constexpr int most_gpus_per_node = 72;

struct Shape {
  int nodes = 1;
  int per_node = 1;

  [[nodiscard]] int ranks() const { return nodes * per_node; }
};

/// Launchers place ranks in these ways, of which the most usual comes first.
enum class Placing : std::uint8_t { node_by_node, round_robin, on_any_device };

class RankLayoutSolver {
 public:
  RankLayoutSolver(const NcclRun& run, CollectiveOp op, const ImportHints& hints)
      : run_(run),
        hints_(hints),
        listed_(run.ranks.empty() ? 0 : run.ranks.rbegin()->first + 1),
        table_(ranks_in_table(run, op)) {
    for (const auto& [index, rank] : run.ranks) {
      ++lines_by_host_[rank.host];
      shows_devices_ = shows_devices_ || rank.device > 0;
    }
    possible_ = {std::max(table_.least, listed_), std::max(table_.most, listed_)};
    if (hints.ranks && possible_.holds(*hints.ranks)) possible_ = {*hints.ranks, *hints.ranks};
  }

  [[nodiscard]] RankLayout layout() const {
    if (std::ssize(run_.ranks) == possible_.least && (!run_.elided || has_known_ranks())) return whole_list();
    if (possible_.least == 1) return {};
    RankLayout layout = cut_list();
    if (!has_known_ranks()) {
      layout.guesses.push_back(
          fmt::format("Rank lines are missing, and the run is taken to have had {} ranks; import again with --ranks",
                      layout.ranks));
    }
    return layout;
  }

 private:
  [[nodiscard]] bool has_known_ranks() const { return possible_.least == possible_.most; }
  [[nodiscard]] bool has_gaps() const { return std::ssize(run_.ranks) < listed_; }
  [[nodiscard]] int hosts() const { return static_cast<int>(lines_by_host_.size()); }

  [[nodiscard]] RankLayout whole_list() const {
    RankLayout layout{.ranks = listed_, .nodes = hosts(), .whole = true};
    const bool even =
        std::ranges::all_of(lines_by_host_, [&](const auto& host) { return host.second * hosts() == listed_; });
    if (!has_known_ranks() && (!even || hints_.nodes > hosts())) {
      layout.guesses.push_back(fmt::format(
          "the {} Rank lines are taken to be all that the run had; import again with --ranks if some were cut",
          listed_));
    }
    return layout;
  }

  [[nodiscard]] RankLayout cut_list() const {
    if (const auto stated = stated_shape()) return {.ranks = stated->ranks(), .nodes = stated->nodes};
    std::vector<Shape> shapes;
    for (const Placing placing : {Placing::node_by_node, Placing::round_robin, Placing::on_any_device}) {
      if (shapes.empty()) shapes = shapes_under(placing);
    }
    if (shapes.empty() || run_.ranks.empty()) return uneven_layout();
    const Shape likeliest = likeliest_of(shapes);
    RankLayout layout{.ranks = likeliest.ranks()};
    if (shapes.size() > 1 && hosts() == 1 && run_.ranks.contains(0)) {
      layout.guesses.push_back(whole_nodes_text(layout.ranks));
      return layout;
    }
    layout.nodes = likeliest.nodes;
    // A launcher that gives each rank one GPU makes every device the first.
    if (shapes.size() > 1 || (!shows_devices_ && hosts() == 1)) layout.guesses.push_back(nodes_text(layout));
    return layout;
  }

  /// No line is left, or the nodes did not have equal shares.
  [[nodiscard]] RankLayout uneven_layout() const {
    RankLayout layout{.ranks = ranks_in_nodes_of(1).value_or(possible_.least)};
    if (hints_.nodes) {
      layout.nodes = std::clamp(*hints_.nodes, hosts(), layout.ranks);
    } else if (hosts() > 1) {
      int fullest = 1;
      for (const auto& [host, lines] : lines_by_host_) fullest = std::max(fullest, lines);
      layout.nodes = std::max(hosts(), (layout.ranks + fullest - 1) / fullest);
      layout.guesses.push_back(nodes_text(layout));
    } else {
      layout.guesses.push_back(whole_nodes_text(layout.ranks));
    }
    return layout;
  }

  static std::string whole_nodes_text(int ranks) {
    return fmt::format("the {} ranks are taken to fill whole nodes; import again with --nodes", ranks);
  }

  static std::string nodes_text(const RankLayout& layout) {
    return fmt::format("the {} ranks are taken to be on {}; import again with --nodes", layout.ranks,
                       counted(layout.nodes.value_or(1), "node"));
  }

  [[nodiscard]] Shape likeliest_of(const std::vector<Shape>& shapes) const {
    const int usual = usual_gpus_per_node(run_.ranks.empty() ? "" : run_.ranks.begin()->second.gpu);
    return std::ranges::min(shapes, {}, [&](const Shape& shape) {
      return std::pair(shape.per_node > usual, std::abs(shape.per_node - usual));
    });
  }

  /// One option serves all the logs, so it holds only for those whose lines allow it.
  [[nodiscard]] std::optional<Shape> stated_shape() const {
    if (!hints_.nodes) return std::nullopt;
    std::vector<Shape> shapes;
    for (int per_node = 1; per_node <= most_gpus_per_node; ++per_node) {
      const Shape shape{*hints_.nodes, per_node};
      if (!possible_.holds(shape.ranks())) continue;
      const Placing usual = shows_devices_ ? Placing::node_by_node : Placing::on_any_device;
      if (allows(shape, usual) || allows(shape, Placing::round_robin)) shapes.push_back(shape);
    }
    if (shapes.empty()) return std::nullopt;
    const auto ends_with_list = std::ranges::find(shapes, listed_, &Shape::ranks);
    return ends_with_list != shapes.end() && has_gaps() ? *ends_with_list : likeliest_of(shapes);
  }

  [[nodiscard]] std::vector<Shape> shapes_under(Placing placing) const {
    std::vector<Shape> shapes;
    for (int per_node = 1; per_node <= most_gpus_per_node; ++per_node) {
      const auto ranks = ranks_in_nodes_of(per_node);
      if (ranks && allows({*ranks / per_node, per_node}, placing)) shapes.push_back({*ranks / per_node, per_node});
    }
    // A last line that ends a node is most likely that of the last rank.
    const auto goes_on = [&](const Shape& shape) { return shape.ranks() != listed_; };
    if (shows_devices_ && has_gaps() && !std::ranges::all_of(shapes, goes_on)) std::erase_if(shapes, goes_on);
    return shapes;
  }

  /// Gives the fewest ranks that fill such nodes; or the roundest number, where the table shows it only roughly.
  [[nodiscard]] std::optional<int> ranks_in_nodes_of(int per_node) const {
    const int fewest = (possible_.least + per_node - 1) / per_node * per_node;
    if (fewest > possible_.most) return std::nullopt;
    if (fewest == listed_ || table_.least == 1) return fewest;
    int roundest = fewest;
    for (int ranks = fewest; ranks <= std::min(possible_.most, 2 * possible_.least - 1); ranks += per_node) {
      if (std::countr_zero(static_cast<unsigned>(ranks)) > std::countr_zero(static_cast<unsigned>(roundest)))
        roundest = ranks;
    }
    return roundest;
  }

  /// Tells whether the ranks that would share a node are those that share a host, each on its own device.
  [[nodiscard]] bool allows(const Shape& shape, Placing placing) const {
    const bool cyclic = placing == Placing::round_robin;
    std::map<int, std::string_view> host_of;
    std::map<std::string_view, int> node_of;
    return std::ranges::all_of(run_.ranks, [&](const auto& line) {
      const auto& [index, rank] = line;
      const int node = cyclic ? index % shape.nodes : index / shape.per_node;
      const int device = cyclic ? index / shape.nodes : index % shape.per_node;
      if (placing != Placing::on_any_device && device != rank.device) return false;
      return host_of.try_emplace(node, rank.host).first->second == rank.host &&
             node_of.try_emplace(rank.host, node).first->second == node;
    });
  }

  const NcclRun& run_;
  const ImportHints& hints_;
  /// This is one more than the highest rank that has a line.
  int listed_;
  RankRange table_;
  /// This is what the table, the lines and --ranks together allow.
  RankRange possible_;
  std::map<std::string_view, int> lines_by_host_;
  bool shows_devices_ = false;
};

}  // namespace

std::optional<CollectiveOp> collective_of_program(std::string_view program) {
  const auto* const found =
      std::ranges::find(op_spellings, letters_of(program), [](const auto& entry) { return entry.first; });
  return found == op_spellings.end() ? std::nullopt : std::optional(found->second);
}

RunCollective collective_of_run(const NcclRun& run, const ToolOutput& output, const ImportHints& hints) {
  if (const auto op = collective_of_program(run.program)) return {.op = *op};
  Ops possible;
  for (std::size_t op = 0; op < collective_op_names.size(); ++op) {
    if (fits_columns(static_cast<CollectiveOp>(op), run)) possible.push_back(static_cast<CollectiveOp>(op));
  }
  if (possible.size() == 1) return {possible.front(), "from its columns"};
  const auto is_possible = [&](CollectiveOp op) { return possible.empty() || std::ranges::count(possible, op) > 0; };
  Ops named = named_in(output.origin());
  std::erase_if(named, std::not_fn(is_possible));
  if (named.size() == 1) return {named.front(), "from its columns and the file's name"};
  if (hints.collective && is_possible(*hints.collective)) return {*hints.collective, "from --collective"};
  output.fail(run.line, fmt::format("this run does not name its collective, and its columns fit {}; say which with "
                                    "--collective, or in the file's name",
                                    possible.empty() ? "none that is known" : listed(possible)));
}

RankRange ranks_in_table(const NcclRun& run, CollectiveOp op) {
  if (op == all_gather || op == reduce_scatter || op == all_to_all) {
    const double shares = std::round(fastest_row(run).shares.value_or(0));
    if (shares >= 1 && shares <= limits::gpus) return {static_cast<int>(shares), static_cast<int>(shares)};
  }
  if (op != all_reduce) return {};
  RankRange range = ranks_in_row(fastest_row(run));
  if (range.least > range.most) return {};
  for (const NcclRun::Row& row : run.rows) {
    const RankRange own = ranks_in_row(row);
    const RankRange common{std::max(range.least, own.least), std::min(range.most, own.most)};
    if (common.least <= common.most) range = common;
  }
  return range;
}

int usual_gpus_per_node(std::string_view gpu) {
  const bool on_grace = contains(gpu, "GH200") || contains(gpu, "GB200") || contains(gpu, "GB300");
  return on_grace ? 4 : 8;
}

RankLayout layout_of(const NcclRun& run, CollectiveOp op, const ImportHints& hints) {
  return RankLayoutSolver(run, op, hints).layout();
}

}  // namespace gputwin::calibrate
