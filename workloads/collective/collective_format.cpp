#include "workloads/collective/collective_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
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
          "An all_to_all or a send_recv is direct, and the others use a ring, though an all_reduce may use tree or "
          "nvls.",
          {.by_default = "the fastest"}));
  return keys;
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

}  // namespace gputwin::inline workloads
