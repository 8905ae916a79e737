// Fits what the samples say of gputwin's own runner, as against any framework.

#include "base/statistics.hpp"
#include "calibrate/fit/gpu_fit.hpp"
#include "calibrate/fit/unknowns.hpp"
#include "hardware/framework.hpp"

namespace gputwin::calibrate {
namespace {

void set_constant(Profile::Entry& runner, std::string_view name, double value) {
  const std::size_t index = index_of<FrameworkConstants>(name);
  const auto& constant = constants_of(FrameworkConstants{})[index];
  runner.set(index, std::clamp(rounded(value), constant.least, constant.most));
}

/// Gives the time of this kind of kernel over that of as much plain memory traffic.
std::optional<double> factor_of(const GpuFit& fit, MeasurementKind kind) {
  const GpuType& gpu = fit.gpu;
  const auto plain = [&](const Sample& sample) {
    return sample.bytes / (gpu.memory_bandwidth * gpu.constants.memory_share);
  };
  std::vector<double> factors;
  for (const Sample* sample : fit.good_samples(kind))
    factors.push_back((sample->time - gpu.constants.kernel_latency) / plain(*sample));
  if (factors.empty()) return std::nullopt;
  const double factor = std::max(0.0, median(factors));
  for (Sample* sample : fit.good_samples(kind))
    sample->residual = residual_of((gpu.constants.kernel_latency + plain(*sample) * factor) / sample->time);
  return factor;
}

}  // namespace

void fit_runner(const GpuFit& fit, Profile::Entry& runner) {
  if (const auto factor = factor_of(fit, MeasurementKind::softmax)) {
    set_constant(runner, "softmax_factor", *factor);
    set_constant(runner, "loss_factor", *factor);
  }
  if (const auto factor = factor_of(fit, MeasurementKind::optimizer)) set_constant(runner, "optimizer_factor", *factor);
  for (const Sample* sample : fit.good_samples(MeasurementKind::overlap)) {
    if (sample->rate.positive())
      set_constant(runner, "overlap_slowdown", (sample->time - sample->time_alone) / (sample->bytes / sample->rate));
  }
}

}  // namespace gputwin::calibrate
