#pragma once

#include <map>
#include <string>
#include <vector>

#include "calibrate/import/findings.hpp"
#include "calibrate/import/tool_output.hpp"
#include "hardware/measurement.hpp"

namespace gputwin::calibrate {

// Each kind of file has a test that recognises it, and a reader that throws InputError with the true cause.

bool is_nccl_tests(const ToolOutput& output);
Findings read_nccl_tests(const ToolOutput& output, const ImportHints& hints);

bool is_smi_topology(const ToolOutput& output);
Findings read_smi_topology(const ToolOutput& output);

bool is_smi_peer_status(const ToolOutput& output);
Findings read_smi_peer_status(const ToolOutput& output);

bool is_smi_list(const ToolOutput& output);
Findings read_smi_list(const ToolOutput& output);

bool is_smi_query(const ToolOutput& output);
Findings read_smi_query(const ToolOutput& output);

bool is_nccl_topology(const ToolOutput& output);
Findings read_nccl_topology(const ToolOutput& output);

bool is_nvbandwidth(const ToolOutput& output);
Findings read_nvbandwidth(const ToolOutput& output);

bool is_peer_test(const ToolOutput& output);
Findings read_peer_test(const ToolOutput& output);

bool is_dcgm_metrics(const ToolOutput& output);
Findings read_dcgm_metrics(const ToolOutput& output);

bool is_slurm_config(const ToolOutput& output);
/// They are read together, because a partition in one file may name the nodes of another. Each gets its findings.
std::vector<Findings> read_slurm_configs(const std::vector<const ToolOutput*>& outputs);

/// `links[a][b]` is the number of NVLinks between two GPUs. This sets the node's interconnect and its links.
void read_nvlinks(const std::vector<std::vector<int>>& links, NodeFacts& node);

inline Assumption whole_cards() {
  return {R"(cards that have MIG slices are described whole; give a "mig" layout)", "mig"};
}

/// Gives the rate each way of a PCIe link of this many gigatransfers a second on each lane.
inline Bandwidth pcie_rate(double gigatransfers, int lanes) {
  const double coding = gigatransfers < 8 ? 0.8 : 128.0 / 130;
  return gigabytes_per_second(gigatransfers * lanes * coding / 8);
}

enum class Source : std::uint8_t { slurm, tool, unknown };

Source source_of(const ToolOutput& output);

/// Reads what the tools printed, in a file that is none of Slurm's. A job's log may hold the output of several.
/// Throws FailedRun where the file holds no results, and InputError where it holds some that cannot be read.
Findings read_tool_output(const ToolOutput& output, const ImportHints& hints);

/// Sorts a monitor's readings of power into idle and busy ones, and drops those in between.
class PowerSamples {
 public:
  struct Device {
    std::string host;
    int index = 0;
    std::string gpu;

    auto operator<=>(const Device&) const = default;
  };

  /// `activity` is the share of the time in which kernels ran.
  void add(const Device& device, Watts power, double activity) {
    constexpr double idle = 0.01;
    constexpr double busy = 0.9;
    if (!power.positive() || (activity > idle && activity < busy)) return;
    const auto kind = activity >= busy ? MeasurementKind::busy_power : MeasurementKind::idle_power;
    samples_[{device, kind}].push_back({.power = power});
  }

  [[nodiscard]] std::vector<Measurement> measurements() const {
    std::vector<Measurement> all;
    for (const auto& [key, samples] : samples_) {
      const auto& [device, kind] = key;
      Measurement& taken = all.emplace_back(Measurement{.kind = kind, .device = device.index, .samples = samples});
      if (!device.host.empty()) taken.hosts = {device.host};
      if (!device.gpu.empty()) taken.gpus = {device.gpu};
    }
    return all;
  }

 private:
  std::map<std::pair<Device, MeasurementKind>, std::vector<Sample>> samples_;
};

}  // namespace gputwin::calibrate
