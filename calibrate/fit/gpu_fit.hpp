#pragma once

#include <optional>
#include <string>
#include <vector>

#include "calibrate/fit/fit_profile.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::calibrate {

inline constexpr std::string_view outlier_flag = "outlier";

/// The fits of one kind of GPU share this state.
struct GpuFit {
  /// It has the constants fitted so far. A GPU that the catalogue lacks has a stand-in here.
  GpuType gpu;
  bool catalogued = false;
  /// The fits put what they find here.
  Profile::Entry entry;
  std::vector<Measurement*> measurements;
  std::vector<std::string> notes;

  [[nodiscard]] std::vector<Measurement*> of_kind(MeasurementKind kind) const {
    std::vector<Measurement*> found = measurements;
    std::erase_if(found, [&](const Measurement* taken) { return taken->kind != kind; });
    return found;
  }
  /// Some cards are sold with their bridges.
  [[nodiscard]] bool is_card() const {
    return gpu.usual_interconnect == Interconnect::pcie || gpu.usual_interconnect == Interconnect::nvlink_pairs;
  }
  /// Gives what the measurements state or show, or else the usual one. A stand-in's PCIe rate proves nothing.
  [[nodiscard]] Interconnect interconnect() const {
    for (const Measurement* taken : measurements) {
      if (taken->interconnect) return *taken->interconnect;
    }
    const bool knows_links = catalogued || entry.link_bandwidth.positive();
    const auto shown =
        knows_links ? interconnect_shown_by({measurements.begin(), measurements.end()}, gpu) : std::nullopt;
    return shown.value_or(gpu.usual_interconnect);
  }
  [[nodiscard]] std::vector<Sample*> good_samples(MeasurementKind kind) const {
    std::vector<Sample*> found;
    for (Measurement* taken : of_kind(kind)) {
      for (Sample& sample : taken->samples) {
        if (sample.flag.empty()) found.push_back(&sample);
      }
    }
    return found;
  }
};

void fit_device(GpuFit& fit);
/// Fits softmax, the optimizer and overlap, once the device is fitted.
void fit_runner(const GpuFit& fit, Profile::Entry& runner);
void fit_copies(GpuFit& fit);
/// What the collectives say of the network goes into `fabric`.
void fit_collectives(GpuFit& fit, NetworkKind network, Profile::Entry& fabric);

double residual_of(double predicted_over_measured);

}  // namespace gputwin::calibrate
