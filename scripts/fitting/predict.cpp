// Answers one JSON request per line for scripts/fit, so that the fit runs the product's own models.
//   {"scenario": S}: the result of the scenario S
//   {"scenario": S, "memory_only": true}: its peak memory, and the share of its fullest GPU, with no simulation
//   {"cluster": C, "precision": "bf16", "gemms": [[m, n, k, batch], ...]}: their times on the first GPU of C

#include <algorithm>
#include <iostream>
#include <string>

#include "base/limits.hpp"
#include "formats/result_format.hpp"
#include "formats/scenario_format.hpp"
#include "hardware/cost/kernel.hpp"
#include "hardware/format/cluster_format.hpp"
#include "sim/simulate.hpp"
#include "workloads/training/compiler/compile.hpp"
#include "workloads/training/gpu_use.hpp"

namespace gputwin {
namespace {

Json memory_of(const Scenario& scenario) {
  const auto& training = std::get<Training>(scenario.workload);
  const Program program = compile(training, scenario.cluster);
  Bytes peak;
  double fullness = 0;
  for (const Worker& worker : program.workers) {
    const Bytes used = memory_use(program.roles[worker.role].footprint, training.framework.constants).total();
    peak = std::max(peak, used);
    for (const GpuId gpu : worker.gpus)
      fullness = std::max(fullness, used / scenario.cluster.type_of(gpu).usable_memory());
  }
  return Json::object({{"peak_memory_bytes", peak.value()}, {"fullness", fullness}});
}

Json answer(const Field& request) {
  if (request.has("memory_only")) return memory_of(read_scenario(request["scenario"]));
  if (const auto scenario = request.find("scenario")) return write_result(simulate(read_scenario(*scenario)).result);
  const Cluster cluster = read_cluster(request["cluster"]);
  const auto precision = request["precision"].choice<Precision>();
  Json times = Json::array();
  for (const Field& gemm : request["gemms"].items()) {
    const auto sides = gemm.items();
    const auto side = [&](std::size_t index) { return sides.at(index).number(1, limits::dimension); };
    times.push(gemm_time({side(0), side(1), side(2), side(3)}, precision, cluster.type_of(0)).value());
  }
  return Json::object({{"times_s", times}});
}

}  // namespace
}  // namespace gputwin

int main() {
  using gputwin::Json;
  try {
    for (std::string line; std::getline(std::cin, line);) {
      std::cout << gputwin::answer({Json::parse(line, "request"), "request"}).compact() << '\n' << std::flush;
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
