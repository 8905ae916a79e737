#include "workloads/collective/collective_benchmark.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/keys.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "base/limits.hpp"
#include "base/names.hpp"
#include "workloads/parts_in_use.hpp"

namespace gputwin::inline workloads {
namespace {

void check_algorithm(const Field& field, const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  const auto algorithm = field.choice<Algorithm>();
  const bool sends = benchmark.op == CollectiveOp::all_to_all || benchmark.op == CollectiveOp::send_recv;
  if (sends != (algorithm == Algorithm::direct) ||
      (!sends && algorithm != Algorithm::ring && benchmark.op != CollectiveOp::all_reduce)) {
    field.fail(fmt::format(R"({} has no such algorithm; use "{}", or remove this key)", name_of(benchmark.op),
                           sends ? "direct" : "ring"));
  }
  if (algorithm != Algorithm::nvls) return;
  for (const GpuId gpu : benchmark.gpus(cluster)) {
    if (!reduces_in_switch(cluster.type_of(gpu), cluster.group_of(gpu).interconnect)) {
      field.fail(fmt::format(R"(NVLS needs Hopper or newer on NVSwitch, which "{}" is not; use "ring" or "tree")",
                             cluster.group_of(gpu).name));
    }
  }
}

void read_gpus_per_node(const Field& field, CollectiveBenchmark& benchmark, const Cluster& cluster) {
  benchmark.gpus_per_node = field.integer(1, std::ranges::max(cluster.groups, {}, &NodeGroup::gpus).gpus());
}

const Keys<CollectiveBenchmark, const Cluster>& collective_keys() {
  using Row = Key<CollectiveBenchmark, const Cluster>;
  constexpr Bytes largest(1e15);
  static const Keys<CollectiveBenchmark, const Cluster> keys(
      "collective",
      Row("op", &CollectiveBenchmark::op, takes::choice<CollectiveOp>(), "This is the operation to time.",
          {.required = true}),
      Row("bytes", &CollectiveBenchmark::sizes, takes::one_or_many(takes::quantity<Bytes>({.most = largest})),
          "This is a size or a list of them, as in the size column of nccl-tests.", {.required = true}),
      Row("gpus_per_node", takes::integer(1, limits::gpus).schema,
          "Only this many of the first GPUs of each node take part.", {.by_default = "all of them"}, read_gpus_per_node,
          [](const CollectiveBenchmark& benchmark, const Cluster& /*cluster*/) {
            return Json(benchmark.gpus_per_node);
          }),
      Row("algorithm", &CollectiveBenchmark::algorithm, takes::choice<Algorithm>(),
          "An all_to_all or a send_recv is direct. The others use a ring, and an all_reduce also tree or nvls.",
          {.by_default = "the fastest"}));
  return keys;
}

Json write_point(const CollectivePoint& point, const Confidence& confidence) {
  Json json =
      Json::object({{"bytes", static_cast<std::int64_t>(point.bytes.value())},
                    {"time_s", point.time.value()},
                    {"time_range_s", point.measured ? point.measured->range_json() : confidence.range_json(point.time)},
                    {"bus_bytes_per_s", point.bus_bandwidth.value()}});
  if (point.measured) return json.set("measured", point.measured->json());
  return json.set("algorithm", name_of(point.algorithm)).set("protocol", name_of(point.protocol));
}

std::string measured_points_text(const CollectiveResult& result, std::size_t repeats) {
  std::string text =
      fmt::format("{} among {} ranks, checked; the median of {} repeats\n\n{:>10}  {:>10}  {:>7}  {:>13}\n",
                  name_of(result.op), result.gpus, repeats, "Size", "Time", "Spread", "Bus bandwidth");
  for (const CollectivePoint& point : result.points) {
    text += fmt::format("{:>10}  {:>10}  {:>6.1f}%  {:>13}\n", to_text(point.bytes), to_text(point.time),
                        point.measured ? 100 * point.measured->spread() : 0, to_text(point.bus_bandwidth));
  }
  return text;
}

}  // namespace

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster) {
  CollectiveBenchmark benchmark;
  collective_keys().read(field, benchmark, cluster);
  if (benchmark.sizes.empty()) field.fail_at("bytes", "list at least one size, like \"1GiB\"");
  if (benchmark.gpus(cluster).size() < 2)
    field.fail("a collective needs at least two GPUs; add nodes, or GPUs per node");
  if (const auto algorithm = field.find("algorithm")) check_algorithm(*algorithm, benchmark, cluster);
  return benchmark;
}

Json write_collective(const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  return collective_keys().write(benchmark, cluster);
}

Schema collective_schema() { return collective_keys().schema(); }

std::vector<std::string> warnings_about(const CollectiveBenchmark& /*benchmark*/, const Cluster& cluster) {
  if (cluster.slice_kinds.empty()) return {};
  return {R"(NCCL does not run across MIG slices, so these times mean little; remove "mig")"};
}

std::vector<std::string> assumptions_of(const CollectiveBenchmark& benchmark, const Cluster& cluster) {
  return assumptions_of(cluster, {.gpus = benchmark.gpus(cluster), .power = false});
}

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence) {
  Json points = Json::array();
  for (const CollectivePoint& point : result.points) points.push(write_point(point, confidence));
  json.set("op", name_of(result.op))
      .set("gpus", result.gpus)
      .set("nodes", result.nodes)
      .set("points", std::move(points));
}

std::string summarize(const CollectiveResult& result, const Confidence& confidence) {
  if (const auto& repeats = result.points.at(0).measured) return measured_points_text(result, repeats->times.size());
  TextTable table("rrrrll");
  table.add({"Size", "Time", "Likely", "Bus bandwidth", "Algorithm", "Protocol"});
  for (const CollectivePoint& point : result.points) {
    table.add({to_text(point.bytes), to_text(point.time), confidence.range_text(point.time),
               to_text(point.bus_bandwidth), std::string(name_of(point.algorithm)),
               std::string(name_of(point.protocol))});
  }
  return table.text();
}

Timeline collective_timeline(const CollectiveResult& result, const std::vector<GpuId>& gpus, const Cluster& cluster,
                             TimelineSize size) {
  Lane lane{.name = "collective", .facts = {{"group", gpus_text(cluster, gpus)}}};
  Seconds clock;
  for (const CollectivePoint& point : result.points) {
    lane.spans.push_back({.name = std::string(name_of(result.op)) + " of " + to_text(point.bytes),
                          .category = lane.name,
                          .start = clock,
                          .duration = point.time,
                          .critical = true,
                          .bytes = point.bytes,
                          .bus_factor = bus_factor(result.op, result.gpus)});
    clock += point.time;
  }
  Timeline timeline{.gpus = result.gpus};
  for (const std::size_t position : size.sample(gpus.size()))
    timeline.tracks.emplace_back(empty_track(cluster, gpus[position])).lanes = {lane};
  add_step_counters(timeline);
  return timeline;
}

}  // namespace gputwin::inline workloads
