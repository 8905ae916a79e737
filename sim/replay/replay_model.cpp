#include "sim/replay/replay_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "hardware/cost/power.hpp"
#include "sim/replay/group_routes.hpp"
#include "sim/replay/matching.hpp"
#include "workloads/parts_in_use.hpp"

namespace gputwin::sim {
namespace {

/// The start of a transfer follows the links' latency, and the rest follows their rate.
Seconds time_on_other_links(Seconds recorded, CollectiveOp op, const GroupShape& from, const GroupShape& to) {
  constexpr Bytes tiny(1);
  constexpr Bytes large = gibibytes(1);
  const Seconds latency = collective_cost(op, tiny, from).alone();
  const Seconds start = std::min(recorded, latency);
  return start * (collective_cost(op, tiny, to).alone() / latency) +
         (recorded - start) * (collective_cost(op, large, to).transfer / collective_cost(op, large, from).transfer);
}

class ModelBuilder {
 public:
  ModelBuilder(const Scenario& scenario, const TraceReplay& replay, const Origin& origin)
      : cluster_(scenario.cluster),
        replay_(replay),
        origin_(origin),
        traces_(*replay.traces),
        matching_(match_transfers(traces_)),
        slowdowns_(cluster_.slowdowns("", scenario.seed)),
        recorded_routes_(origin.cluster, origin.ranks),
        routes_(cluster_, replay.ranks),
        ranks_of_trace_(traces_.size()) {
    const std::vector<GpuId> gpus = first_gpus(replay.ranks);
    const std::vector<Watts> limits = power_limits(cluster_, gpus);
    for (const GpuId gpu : gpus) slowdowns_[gpu] *= operating_point(cluster_.type_of(gpu), limits[gpu]).slowdown;
  }

  ReplayModel build() {
    model_.warnings = matching_.warnings;
    for (int trace = 0; trace < std::ssize(traces_); ++trace) {
      if (traces_[trace].rank < replay_.ranks) add_rank(traces_[trace].rank, trace, false);
    }
    if (model_.played_ranks.empty()) add_rank(0, 0, true);
    add_copies();
    for (const MatchedTransfer& matched : matching_.transfers) add_transfers(matched);
    model_.network = routes_.network();
    check_scaling();
    if (rests_on_recorded_links_) assume_recorded_links();
    if (replay_.ranks > 1 && origin_.ranks == 1)
      model_.warnings.emplace_back("the run had one rank, so the replay has no traffic between ranks");
    return std::move(model_);
  }

 private:
  void add_rank(GpuId gpu, int trace, bool copy) {
    const auto played_rank = static_cast<int>(model_.played_ranks.size());
    const RankTrace& played = traces_[trace];
    model_.played_ranks.push_back({.gpu = gpu,
                                   .trace = &played,
                                   .copy = copy,
                                   .offset = matching_.offsets[trace],
                                   .first_task = static_cast<int>(model_.tasks.size())});
    ranks_of_trace_[trace].push_back(played_rank);
    const GpuType& to = cluster_.type_of(gpu);
    const KernelScale scale(origin_.knows_gpu ? origin_.cluster.type_of(played.rank) : to, to, slowdowns_[gpu]);
    for (const TracedOp& op : played.ops)
      model_.tasks.push_back({played_rank, op.kind == TracedKind::host ? op.duration : scale.of(op)});
  }

  /// The slowest GPU of each type holds the others up, so it plays a trace even if its own rank has none.
  void add_copies() {
    std::map<int, GpuId> slowest;
    for (GpuId gpu = 0; gpu < replay_.ranks; ++gpu) {
      GpuId& known = slowest.try_emplace(cluster_.gpus[gpu].type, gpu).first->second;
      if (slowdowns_[gpu] > slowdowns_[known]) known = gpu;
    }
    for (const auto& entry : slowest) {
      const GpuId gpu = entry.second;
      const auto stands_for_it = [&](const ReplayModel::PlayedRank& played_rank) {
        return cluster_.gpus[played_rank.gpu].type == entry.first && slowdowns_[played_rank.gpu] >= slowdowns_[gpu];
      };
      if (std::ranges::any_of(model_.played_ranks, stands_for_it)) continue;
      const auto alike = std::ranges::find(traces_, gpu % origin_.ranks, &RankTrace::rank);
      add_rank(gpu, alike == traces_.end() ? 0 : static_cast<int>(alike - traces_.begin()), true);
    }
  }

  /// A copy joins the traced ranks where its GPU is in their group, and else makes the same transfer by itself.
  void add_transfers(const MatchedTransfer& matched) {
    const bool pair = matched.transfer.op == CollectiveOp::send_recv;
    if (pair && replay_.ranks != origin_.ranks) {
      throw InputError(fmt::format(
          R"(replay.ranks: the run's {0} ranks send to each other one to one, so it cannot have {1}; set "ranks" to {0})",
          origin_.ranks, replay_.ranks));
    }
    const RankGroup recorded(matched.ranks, origin_.ranks);
    const RankGroup group = recorded.resized(replay_.ranks);
    ReplayModel::Transfer together = timed(matched, recorded, group);
    const ReplayModel::Transfer alone = together;
    for (const MatchedTransfer::Member& member : matched.members) {
      for (const int index : ranks_of_trace_[member.trace]) {
        const ReplayModel::PlayedRank& played_rank = model_.played_ranks[index];
        const int task = played_rank.first_task + member.op;
        if (played_rank.copy && (pair || !matched.transfer.group || !group.contains(played_rank.gpu))) {
          add_transfer(alone, {task});
          continue;
        }
        together.tasks.push_back(task);
        if (matched.transfer.buffered && played_rank.gpu == matched.ranks.front()) together.sender = task;
      }
    }
    add_transfer(together, together.tasks);
  }

  void add_transfer(ReplayModel::Transfer transfer, const std::vector<int>& tasks) {
    if (tasks.empty()) return;
    transfer.tasks = tasks;
    for (const int task : tasks) model_.tasks[task].transfer = static_cast<int>(model_.transfers.size());
    model_.transfers.push_back(std::move(transfer));
  }

  ReplayModel::Transfer timed(const MatchedTransfer& matched, const RankGroup& recorded, const RankGroup& group) {
    const auto& [op, input, known_group, buffered, within_node] = matched.transfer;
    if (within_node) {
      const int on_node = std::min(origin_.ranks, origin_.cluster.group_of(0).gpus());
      return scaled(matched, RankGroup(first_gpus(on_node), origin_.ranks));
    }
    if (!op || !input || !known_group) return scaled(matched, recorded);
    // With more ranks, a gather's whole stays the same: it is taken to be of weights.
    constexpr Bytes largest_message(1e15);
    const Bytes size =
        std::clamp(*input * (op == CollectiveOp::all_gather ? recorded.size() : 1), Bytes(1), largest_message);
    ReplayModel::Transfer transfer{.modelled = true, .size = size};
    if (group.size() < 2) return transfer;
    transfer.route = routes_.route_of(group, *op);
    const Route& route = routes_[transfer.route];
    const CollectiveCost cost = collective_cost(*op, size, route.shape);
    transfer.latency = cost.latency;
    transfer.flow_time = cost.transfer;
    transfer.flow_bytes = cost.edge_bytes * route.connection_share;
    if (replay_.keep_waits && std::ssize(matched.members) < recorded.size()) {
      const int recorded_route = recorded_routes_.route_of(recorded, *op);
      transfer.kept = std::max(
          Seconds(), matched.shortest - collective_cost(*op, size, recorded_routes_[recorded_route].shape).alone());
      rests_on_recorded_links_ = rests_on_recorded_links_ || transfer.kept.positive();
    }
    return transfer;
  }

  /// A transfer without a size has only its recorded time to go by. That time already holds what got in its way.
  ReplayModel::Transfer scaled(const MatchedTransfer& matched, const RankGroup& recorded) {
    if (recorded.size() < 2 || !matched.shortest.positive()) return {.kept = matched.shortest};
    const RankGroup group = matched.transfer.within_node
                                ? RankGroup(first_gpus(std::min(recorded.size(), replay_.ranks)), replay_.ranks)
                                : recorded.resized(replay_.ranks);
    if (group.size() < 2) return {.modelled = true};
    const CollectiveOp op = matched.transfer.op.value_or(CollectiveOp::all_to_all);
    const int from = recorded_routes_.route_of(recorded, op);
    const int to = routes_.route_of(group, op);
    const Seconds time = time_on_other_links(matched.shortest, op, recorded_routes_[from].shape, routes_[to].shape);
    rests_on_recorded_links_ = true;
    if (std::abs(time / matched.shortest - 1) < 1e-9) return {.kept = matched.shortest};
    scaled_time_ += matched.shortest * static_cast<double>(matched.members.size());
    return {.modelled = true, .latency = time};
  }

  /// Scaling needs the recorded links, of which a trace that names no known GPU gives no hint.
  void check_scaling() {
    if (!scaled_time_.positive()) return;
    Seconds all_work;
    for (const RankTrace& trace : traces_) {
      for (const TracedOp& op : trace.ops) all_work += op.duration;
    }
    constexpr double negligible = 0.01;
    if (!origin_.knows_gpu && scaled_time_ > all_work * negligible) {
      throw InputError(
          R"(replay.recorded_on: the trace lacks the sizes of transfers and does not tell what links they ran on, so )"
          R"(they cannot be timed on these; describe the recorded cluster in this key)");
    }
    model_.assumed.emplace_back(
        "transfers without a size or a peer are all traffic and no waiting, so their times scale with the links of "
        "their group, or else of all ranks; record NCCL's with record_shapes=True");
  }

  void assume_recorded_links() {
    if (replay_.recorded_on) {
      for (const std::string& sentence : assumptions_of(TraceReplay{.ranks = origin_.ranks}, origin_.cluster))
        model_.assumed.push_back("recorded_on: " + sentence);
      return;
    }
    const NodeGroup& node = origin_.cluster.groups.front();
    const std::string nics = fmt::format(" and {} x {:g} Gb/s", node.nics, node.nic_rate().value() * 8e-9);
    model_.assumed.push_back(
        fmt::format(R"(the run had nodes of {} GPUs, joined by {}{}; describe them in "recorded_on")", node.gpus(),
                    name_of(node.interconnect), node.count > 1 ? nics : ""));
  }

  const Cluster& cluster_;
  const TraceReplay& replay_;
  const Origin& origin_;
  const std::vector<RankTrace>& traces_;
  Matching matching_;
  std::vector<double> slowdowns_;
  GroupRoutes recorded_routes_;
  GroupRoutes routes_;
  std::vector<std::vector<int>> ranks_of_trace_;
  ReplayModel model_;
  bool rests_on_recorded_links_ = false;
  /// This is the recorded time of the transfers without sizes whose links differ, summed over the traces.
  Seconds scaled_time_;
};

}  // namespace

ReplayModel make_replay_model(const Scenario& scenario, const TraceReplay& replay, const Origin& origin) {
  return ModelBuilder(scenario, replay, origin).build();
}

}  // namespace gputwin::sim
