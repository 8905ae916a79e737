#include "hardware/catalogue/gpu_format.hpp"

#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "hardware/catalogue/catalogue.hpp"

namespace gputwin::inline hardware {
namespace {

const GpuType& read_catalogued(const Field& field) {
  const GpuType* gpu = catalogue::find_gpu(field.text());
  if (gpu == nullptr) {
    field.fail(fmt::format("unknown GPU; {} (`gputwin list gpus` shows them all, and an object describes your own)",
                           catalogue::suggest_gpu(field.text())));
  }
  return *gpu;
}

GpuType read_custom(const Field& field) {
  field.allow({"base", "name", "architecture", "fp32", "tf32", "fp16", "bf16", "fp8", "memory", "memory_bandwidth",
               "multiprocessors", "tdp", "idle_power", "interconnect", "link_bandwidth", "pcie_bandwidth",
               "peer_to_peer"});
  GpuType gpu;
  if (const auto base = field.find("base")) {
    gpu = read_catalogued(*base);
    gpu.base = gpu.name;
    gpu.name += "-custom";
  } else {
    for (const std::string_view key :
         {"name", "fp32", "memory", "memory_bandwidth", "multiprocessors", "tdp", "idle_power", "pcie_bandwidth"}) {
      if (!field.has(key))
        field.fail_at(key, "a GPU with no \"base\" needs this; add it, or name a base to start from");
    }
  }
  gpu.custom = true;
  field.read("name", gpu.name);
  read_gpu_figures(field, gpu);
  if (gpu.idle_power >= gpu.tdp) field.fail_at("idle_power", "this must be below the tdp of " + to_text(gpu.tdp));
  if (gpu.base.empty()) {
    gpu.family = gpu.name;
    for (const Profile& profile : catalogue::profiles()) profile.apply_to(gpu);
  }
  return gpu;
}

}  // namespace

GpuType read_gpu(const Field& field) { return field.is_object() ? read_custom(field) : read_catalogued(field); }

void read_gpu_figures(const Field& field, GpuType& gpu) {
  field.read("architecture", gpu.architecture);
  for (std::size_t i = 0; i < precision_names.size(); ++i) field.read(precision_names.at(i), gpu.peaks.at(i));
  field.read("memory", gpu.memory);
  field.read("memory_bandwidth", gpu.memory_bandwidth);
  field.read("multiprocessors", gpu.multiprocessors, 1, 100'000);
  field.read("tdp", gpu.tdp);
  if (const auto idle = field.find("idle_power")) gpu.idle_power = idle->quantity_or_zero<Watts>();
  field.read("interconnect", gpu.usual_interconnect);
  field.read("link_bandwidth", gpu.link_bandwidth);
  field.read("pcie_bandwidth", gpu.pcie_bandwidth);
  field.read("peer_to_peer", gpu.peer_to_peer);
}

Json write_gpu(const GpuType& gpu) {
  if (!gpu.custom) return gpu.name;
  Json json = Json::object({{"name", gpu.name}, {"architecture", name_of(gpu.architecture)}});
  if (!gpu.base.empty()) json.set("base", gpu.base);
  for (std::size_t i = 0; i < precision_names.size(); ++i) {
    if (gpu.peaks.at(i).positive()) json.set(precision_names.at(i), exact_text(gpu.peaks.at(i)));
  }
  json.set("memory", exact_text(gpu.memory))
      .set("memory_bandwidth", exact_text(gpu.memory_bandwidth))
      .set("multiprocessors", gpu.multiprocessors)
      .set("tdp", exact_text(gpu.tdp))
      .set("idle_power", exact_text(gpu.idle_power))
      .set("interconnect", name_of(gpu.usual_interconnect))
      .set("pcie_bandwidth", exact_text(gpu.pcie_bandwidth))
      .set("peer_to_peer", gpu.peer_to_peer);
  if (gpu.link_bandwidth.positive()) json.set("link_bandwidth", exact_text(gpu.link_bandwidth));
  return json;
}

}  // namespace gputwin::inline hardware
