#include "tests/sim/training/random_site.hpp"

#include <fmt/format.h>

#include <cmath>

#include "calibrate/fit/fit_profile.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/network/benchmark_shape.hpp"

namespace gputwin::sim {

Json RandomSite::group(const char* name, const char* gpu) {
  return Json::object({{"name", name},
                       {"count", 2},
                       {"gpu", Json::object({{"base", gpu}, {"name", fmt::format("{} of {}", gpu, name)}})},
                       {"gpus", 4},
                       {"interconnect", one_of({"nvswitch", "nvswitch", "nvlink", "nvlink-pairs", "pcie"})},
                       {"nics", one_of({1, 2, 4, 8})},
                       {"nic_bandwidth", one_of({"10Gb/s", "100Gb/s", "400Gb/s"})},
                       {"storage_bandwidth", "1GB/s"},
                       {"host_power", one_of({"300W", "900W"})},
                       {"price_per_hour", one_of({3, 20})}});
}

Json RandomSite::cluster() {
  Json network = Json::object({{"kind", one_of({"infiniband", "roce", "efa", "ethernet"})},
                               {"rail_optimized", flip()},
                               {"nodes_per_leaf", one_of({1, 2, 3})},
                               {"oversubscription", one_of({1.0, 1.0, 1.5, 4.0})}});
  if (one_of({0, 1, 2}) == 0) {
    const Json link = Json::object({{"between", std::vector<std::string>{"a", "b"}},
                                    {"bandwidth", one_of({"5Gb/s", "100Gb/s"})},
                                    {"latency", one_of({"0s", "200us"})},
                                    {"shared", flip()}});
    network.set("links", std::vector{link});
  }
  const char* first = one_of({"H100", "A100", "A40"});
  const char* second = flip() ? first : one_of({"H100", "A100"});
  return Json::object({{"nodes", std::vector{group("a", first), group("b", second)}}, {"network", network}});
}

Json RandomSite::grid(bool transformer, bool experts) {
  const int pp = one_of({1, 2, 4});
  Json plan = Json::object({{"pp", pp}, {"zero", one_of({0, 1, 2, 3})}});
  const int tp = transformer ? one_of({1, 2, pp < 4 ? 4 : 1}) : 1;
  if (transformer) plan.set("tp", tp).set("cp", pp * tp <= 4 ? one_of({1, 2}) : 1);
  if (experts) plan.set("ep", 2);
  return plan.set("schedule", pp > 1 ? one_of({"1f1b", "gpipe", "interleaved", "zero-bubble"}) : "1f1b");
}

Json RandomSite::pipelines(bool transformer, int layers) {
  const bool same_cuts = flip();
  Json all = Json::array();
  for (int pipeline = 0; pipeline < 2; ++pipeline) {
    const int cut = same_cuts ? layers / 4 : one_of({1, 3, layers / 2});
    const auto stage = [&](const char* nodes, int share) {
      const char* slots = transformer ? one_of({"0", "1-2", "0-3"}) : "0";
      return Json::object({{"gpus", fmt::format("{}-{}:{}", nodes, pipeline, slots)}, {"layers", share}});
    };
    const bool deep = same_cuts || flip();
    const auto stages = deep ? std::vector{stage("a", cut), stage("b", layers - cut)} : std::vector{stage("a", layers)};
    all.push(Json::object({{"batch", one_of({2, 4, 6})}, {"micro_batch", one_of({1, 2})}, {"stages", stages}}));
  }
  return Json::object({{"pipelines", all},
                       {"zero", same_cuts ? one_of({0, 1, 2, 3}) : 0},
                       {"schedule", one_of({"1f1b", "gpipe", "zero-bubble"})}});
}

std::string RandomSite::training() {
  constexpr int blocks = 8;
  constexpr int resnet_layers = 56;
  const bool transformer = one_of({0, 1, 2, 3, 4}) > 0;
  const bool experts = transformer && one_of({0, 1, 2}) == 0;
  Json json = Json::object({{"model", "resnet-50"},
                            {"steps", 1000},
                            {"checkpoint", Json::object({{"interval", "10s"}, {"cost", "1s"}})},
                            {"framework", one_of({"megatron-core", "deepspeed", "fsdp"})}});
  if (transformer) {
    Json model = Json::object({{"layers", blocks},
                               {"hidden", one_of({1024, 4096})},
                               {"heads", 8},
                               {"vocab", 9000},
                               {"tied_embeddings", flip()}});
    if (experts) model.set("experts", 4).set("experts_per_token", 2);
    json.set("model", model).set("sequence_length", one_of({512, 8192}));
  }
  const bool unequal = one_of({0, 1, 2}) == 0;
  Json plan = unequal ? pipelines(transformer, transformer ? blocks : resnet_layers) : grid(transformer, experts);
  if (!unequal) json.set("global_batch", transformer ? 32 : 256).set("micro_batch", transformer ? 1 : 16);
  plan.set("sequence_parallel", flip()).set("overlap", Json::object({{"tp", flip()}, {"dp", flip()}}));
  return Json::object({{"cluster", cluster()}, {"training", json.set("plan", plan)}}).compact();
}

std::string RandomSite::collective() {
  Json sizes = Json::array();
  for (std::int64_t size = 1024; size <= 1 << 30; size *= 4) sizes.push(size);
  const Json benchmark = Json::object({{"op", collective_op_names.at(random_() % collective_op_names.size())},
                                       {"gpus_per_node", one_of({1, 2, 4, 4})},
                                       {"bytes", sizes}});
  return Json::object({{"cluster", cluster()}, {"collective", benchmark}}).compact();
}

std::string RandomSite::profile_for(const Scenario& scenario, bool keeps_links) {
  using enum CollectiveOp;
  Cluster measured = scenario.cluster;
  measured.groups.resize(1);
  const NodeGroup& nodes = measured.groups.front();
  Profile profile;
  for (const int count : {1, one_of({2, 4})}) {
    const double slowness = one_of({0.95, 1.2, 2.0});
    for (const CollectiveOp op : {all_reduce, one_of({all_gather, send_recv, all_to_all})}) {
      Measurement curve{.gpus = {measured.type_of(0).base}, .op = op, .ranks = 4 * count, .nodes = count};
      const GroupShape shape = benchmark_shape(curve, nodes, measured);
      const double at_a_mebibyte = one_of({0.8, 1.0, 5.0});
      for (Bytes size(1024); size <= gibibytes(4); size *= 4) {
        const double factor = slowness * (size == mebibytes(1) ? at_a_mebibyte : 1);
        curve.samples.push_back({.bytes = size, .time = collective_cost(op, size, shape).alone() * factor});
      }
      profile.measurements.push_back(curve);
    }
  }
  if (keeps_links) keep_links(profile, measured, calibrate::ClusterSource::draft);
  Json json = write_profile(profile);
  if (flip()) json.set_path("networks.fabric", Json::object({{"bandwidth_share", 0.8}, {"hop_latency", "65us"}}));
  return json.compact();
}

}  // namespace gputwin::sim
