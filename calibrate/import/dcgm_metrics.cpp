// Reads one or more scrapes of the DCGM exporter, in Prometheus's text format.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

bool is_series(std::string_view line) { return line.starts_with("DCGM_FI_") && contains(line, "{"); }

std::string label(std::string_view line, std::string_view name) {
  for (const std::string_view before : {"{", ",", " "}) {
    const std::string_view value = between(line, fmt::format("{}{}=\"", before, name), "\"");
    if (!value.empty()) return std::string(value);
  }
  return "";
}

struct Gpu {
  std::string name;
  std::map<std::string_view, std::vector<double>> series;
  std::vector<std::string> slices;

  [[nodiscard]] const std::vector<double>& values(std::string_view metric) const {
    static const std::vector<double> absent;
    const auto found = series.find(metric);
    return found == series.end() ? absent : found->second;
  }
};

using GpusByHost = std::map<std::string, std::map<int, Gpu>>;

void read_series(const ToolOutput& output, std::size_t at, GpusByHost& hosts) {
  // DCGM marks a missing value with a number near the top of its type.
  constexpr double blank = 1e14;
  const std::string_view line = output.lines()[at];
  const std::size_t end = line.rfind('}');
  const Words rest = end == std::string_view::npos ? Words() : split(line.substr(end + 1));
  if (rest.empty()) output.fail(at, "this series is cut short; save the whole scrape");
  const auto index = whole_number(label(line, "gpu"), limits::gpus_per_node - 1);
  if (!index) return;
  const std::string host = label(line, "Hostname");
  Gpu& gpu = hosts[host.empty() ? label(line, "hostname") : host][*index];
  if (gpu.name.empty()) gpu.name = label(line, "modelName");
  if (const std::string slice = label(line, "GPU_I_PROFILE"); !slice.empty()) {
    if (std::ranges::count(gpu.slices, slice) == 0) gpu.slices.push_back(slice);
  } else {
    const bool absent = rest[0] == "NaN" || rest[0].ends_with("Inf");
    if (!absent && !parse_number(rest[0])) output.fail(at, "write the value as the exporter prints it, like 320.5");
    const double value = parse_number(rest[0]).value_or(blank);
    gpu.series[line.substr(0, line.find('{'))].push_back(value < blank ? value : -1);
  }
}

void add_power(const PowerSamples::Device& device, const Gpu& gpu, PowerSamples& power) {
  const auto& draws = gpu.values("DCGM_FI_DEV_POWER_USAGE");
  const auto& shares = gpu.values("DCGM_FI_PROF_GR_ENGINE_ACTIVE");
  const auto& percents = gpu.values("DCGM_FI_DEV_GPU_UTIL");
  for (std::size_t scrape = 0; scrape < draws.size(); ++scrape) {
    double activity = scrape < percents.size() ? percents[scrape] / 100 : -1;
    if (scrape < shares.size() && shares[scrape] >= 0) activity = shares[scrape];
    if (activity >= 0) power.add(device, Watts(draws[scrape]), activity);
  }
}

void read_figures(const Gpu& gpu, CardFacts& card) {
  const auto last = [&](std::string_view metric) {
    return gpu.values(metric).empty() ? 0 : std::max(0.0, gpu.values(metric).back());
  };
  if (last("DCGM_FI_DEV_FB_FREE") > 0) {
    card.memory =
        mebibytes(last("DCGM_FI_DEV_FB_FREE") + last("DCGM_FI_DEV_FB_USED") + last("DCGM_FI_DEV_FB_RESERVED"));
  }
  if (const double limit = last("DCGM_FI_DEV_POWER_MGMT_LIMIT"); limit > 0) card.power_limit = Watts(limit);
}

}  // namespace

bool is_dcgm_metrics(const ToolOutput& output) { return std::ranges::any_of(output.lines(), is_series); }

Findings read_dcgm_metrics(const ToolOutput& output) {
  GpusByHost hosts;
  for (std::size_t at = 0; at < output.lines().size(); ++at) {
    if (is_series(output.lines()[at])) read_series(output, at, hosts);
  }
  if (hosts.empty()) output.fail(R"(no series has a "gpu" label; scrape the exporter's metrics of GPUs)");
  Findings findings{.kind = "DCGM metrics"};
  PowerSamples power;
  std::size_t slots = 0;
  for (const auto& [host, gpus] : hosts) {
    slots += gpus.rbegin()->first + 1;
    if (slots > limits::gpus) output.fail(fmt::format("a cluster may have {} GPUs; scrape fewer", limits::gpus));
    NodeFacts node{.gpus = std::vector<CardFacts>(gpus.rbegin()->first + 1)};
    // An excerpt may skip some GPUs, which are then taken to be like the first that it shows.
    node.may_have_more_gpus = gpus.size() < node.gpus.size();
    if (!host.empty()) node.hosts = {host};
    for (const auto& [index, gpu] : gpus) {
      node.gpus[index] = {.name = gpu.name};
      read_figures(gpu, node.gpus[index]);
      add_power({host, index, gpu.name}, gpu, power);
      if (gpu.slices.empty()) continue;
      findings.notes.push_back(fmt::format("GPU {} has MIG slices of {}", index, fmt::join(gpu.slices, ", ")));
      node.assumed = {whole_cards()};
    }
    for (int index = 0; index < std::ssize(node.gpus); ++index) {
      if (!gpus.contains(index)) node.gpus[index] = node.gpus[gpus.begin()->first];
    }
    findings.nodes.push_back(std::move(node));
  }
  findings.measurements = power.measurements();
  return findings;
}

}  // namespace gputwin::calibrate
