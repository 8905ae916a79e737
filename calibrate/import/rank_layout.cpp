#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

#include "base/io/text_table.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {
namespace {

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

int usual_gpus_per_node(std::string_view gpu) {
  const bool on_grace = contains(gpu, "GH200") || contains(gpu, "GB200") || contains(gpu, "GB300");
  return on_grace ? 4 : 8;
}

RankLayout layout_of(const NcclRun& run, CollectiveOp op, const ImportHints& hints) {
  return RankLayoutSolver(run, op, hints).layout();
}

}  // namespace gputwin::calibrate
