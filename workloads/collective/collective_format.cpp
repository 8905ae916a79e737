#include "workloads/collective/collective_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"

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

}  // namespace

CollectiveBenchmark read_collective(const Field& field, const Cluster& cluster) {
  field.allow({"op", "bytes", "gpus_per_node", "algorithm"});
  CollectiveBenchmark benchmark{.op = field["op"].choice<CollectiveOp>()};
  for (const Field& size : field["bytes"].one_or_many()) {
    if (benchmark.sizes.emplace_back(size.quantity<Bytes>()) > Bytes(1e15))
      size.fail("this is over 1PB; check the unit");
  }
  if (benchmark.sizes.empty()) field.fail_at("bytes", "list at least one size, like \"1GiB\"");
  if (const auto count = field.find("gpus_per_node")) {
    benchmark.gpus_per_node = count->integer(1, std::ranges::max(cluster.groups, {}, &NodeGroup::gpus).gpus());
  }
  if (benchmark.gpus(cluster).size() < 2)
    field.fail("a collective needs at least two GPUs; add nodes, or GPUs per node");
  if (const auto algorithm = field.find("algorithm")) check_algorithm(*algorithm, benchmark, cluster);
  field.read("algorithm", benchmark.algorithm);
  return benchmark;
}

Json write_collective(const CollectiveBenchmark& benchmark) {
  Json sizes = Json::array();
  for (const Bytes size : benchmark.sizes) sizes.push(exact_text(size));
  Json json = Json::object({{"op", name_of(benchmark.op)}, {"bytes", sizes}});
  if (benchmark.gpus_per_node) json.set("gpus_per_node", benchmark.gpus_per_node);
  if (benchmark.algorithm) json.set("algorithm", name_of(*benchmark.algorithm));
  return json;
}

}  // namespace gputwin::inline workloads
