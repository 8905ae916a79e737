#pragma once

#include <string>
#include <vector>

#include "hardware/cluster.hpp"
#include "hardware/framework.hpp"

namespace gputwin::inline hardware {

// The profiles of a cluster apply to it by host name, or else by GPU family.

/// Gives the GPUs and the network their constants. A GPU type is split where its node groups get different ones.
void apply_calibration(Cluster& cluster);

/// Gives a framework's plan the overheads of gputwin's own runner, which is what `gputwin real` measures.
void use_runner(Framework& framework, const Cluster& cluster);

/// No framework runs on such a cluster, so the runner's overheads always apply there.
bool on_cpu_cores(const Cluster& cluster);

bool on_hosts_of(const Measurement& measurement, const NodeGroup& group);
/// Tells whether it was taken on GPUs like some of the group's. A PCIe card is unlike the module of its family.
bool on_gpus_like(const Measurement& measurement, const NodeGroup& group, const Cluster& cluster);
/// Tells whether these GPUs have every kind that took part in it.
bool has_all_gpus_of(const Measurement& measurement, const std::vector<const GpuType*>& gpus);

/// Gives the collectives measured on a node group, or on nodes like its own. The one that should win comes last.
std::vector<const Measurement*> collectives_measured_on(const Cluster& cluster, int group);

/// Gives a sentence for each profile that changes nothing.
std::vector<std::string> calibration_warnings(const Cluster& cluster);

/// These figures of one GPU type, network or framework came from one profile.
struct FigureSource {
  std::string subject;
  std::string profile;
  /// It is empty, as `profile` is, where everything came from the catalogue.
  std::vector<std::string> figures;
};

/// A cluster without profiles has none.
std::vector<FigureSource> figure_sources(const Cluster& cluster, const std::vector<GpuId>& used,
                                         const Framework* framework);

}  // namespace gputwin::inline hardware
