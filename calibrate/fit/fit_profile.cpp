#include "calibrate/fit/fit_profile.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "base/io/quantity_text.hpp"
#include "base/sorting.hpp"
#include "calibrate/fit/gpu_fit.hpp"
#include "calibrate/fit/unknowns.hpp"
#include "hardware/catalogue/catalogue.hpp"

namespace gputwin::calibrate {
namespace {

/// Flags a point that is far slower than both its neighbours suggest, as a disturbance would make it.
void flag_spikes(Measurement& curve, std::vector<std::string>& notes) {
  constexpr double too_slow = 2.5;
  std::vector<Sample*> by_size;
  for (Sample& sample : curve.samples) {
    if (sample.flag.empty()) by_size.push_back(&sample);
  }
  sort_by(by_size, [](const Sample* sample) { return sample->bytes; });
  for (std::size_t at = 1; at + 1 < by_size.size(); ++at) {
    Sample& sample = *by_size[at];
    const Seconds usual =
        std::max(by_size[at + 1]->time, by_size[at - 1]->time * (sample.bytes / by_size[at - 1]->bytes) / too_slow);
    if (sample.time < usual * too_slow) continue;
    sample.flag = outlier_flag;
    notes.push_back(fmt::format("{}: {} of {} takes {}, and the next size only {}; it is left out", curve.source,
                                name_of(curve.op), to_text(sample.bytes), to_text(sample.time),
                                to_text(by_size[at + 1]->time)));
  }
}

/// Constants are shares of a variant's own rates, so they go to the whole family. Any other name stands for itself.
GpuFit start_fit(const std::string& name) {
  const GpuType* gpu = catalogue::find_gpu(name);
  const bool is_cpu = name.starts_with("cpu");
  if (gpu != nullptr && !is_cpu) return {.gpu = *gpu, .catalogued = true, .entry = {.target = gpu->family}};
  // The catalogue has the data centre's GPUs, so one that it lacks is most likely a PCIe card.
  const std::string_view unknown = name.empty() ? "A100" : "A40";
  return {.gpu = *catalogue::find_gpu(is_cpu ? "cpu" : unknown),
          .entry = {.target = name.empty() ? std::string(Profile::any) : name}};
}

bool is_empty(const Profile::Entry& entry) {
  return entry.settings.empty() && !entry.idle_power.positive() && !entry.pcie_bandwidth.positive();
}

/// Any one of several kinds of GPU may have held a transfer back. CPU cores of all kinds copy alike.
bool is_across_kinds(const Measurement& measurement) {
  std::set<std::string> kinds;
  for (const std::string& name : measurement.gpus)
    kinds.insert(name.starts_with("cpu") ? "cpu" : start_fit(name).entry.target);
  return is_of_links(measurement) && kinds.size() > 1;
}

/// A card's bridge says nothing of the NVLink between the modules of its family, so it gets an entry of its own.
std::vector<Profile::Entry> entries_of(GpuFit fit) {
  Profile::Entry bridge{.target = fit.gpu.name};
  if (fit.catalogued && fit.is_card()) {
    const auto is_of_bridge = [](const Profile::Setting& setting) {
      return setting.constant == index_of<GpuConstants>("link_share");
    };
    std::ranges::copy_if(fit.entry.settings, std::back_inserter(bridge.settings), is_of_bridge);
    std::erase_if(fit.entry.settings, is_of_bridge);
    std::swap(bridge.link_bandwidth, fit.entry.link_bandwidth);
  }
  std::vector entries{fit.entry, bridge};
  std::erase_if(entries, is_empty);
  return entries;
}

}  // namespace

double residual_of(double predicted_over_measured) {
  // Adding zero turns -0 into 0.
  return std::round(1000 * (predicted_over_measured - 1)) / 1000 + 0.0;
}

void fit_profile(Profile& profile, std::optional<NetworkKind> network) {
  Profile fitted;
  std::map<std::string, std::vector<Measurement*>> by_gpu;
  for (Measurement& taken : profile.measurements) {
    if (taken.kind == MeasurementKind::collective) flag_spikes(taken, fitted.notes);
    if (taken.gpus.empty()) by_gpu[""].push_back(&taken);
    if (is_across_kinds(taken)) {
      fitted.notes.push_back(fmt::format("{}: transfers among {} together set the constants of none of them",
                                         taken.source, fmt::join(taken.gpus, " and ")));
      continue;
    }
    for (const std::string& gpu : taken.gpus) by_gpu[gpu].push_back(&taken);
  }
  Profile::Entry fabric{.target = std::string(Profile::fabric)};
  Profile::Entry runner{.target = std::string(Profile::runner)};
  for (const auto& [name, measurements] : by_gpu) {
    GpuFit fit = start_fit(name);
    fit.measurements = measurements;
    if (name.empty()) {
      for (const Measurement* taken : measurements) {
        fitted.assumed.push_back(fmt::format(
            "{}: no file names its GPU, so only its collectives are used, for any GPU; import it again with --gpu",
            taken->source));
      }
    } else {
      fit_device(fit);
      fit_runner(fit, runner);
      fit_copies(fit);
    }
    fit_collectives(fit, network.value_or(NetworkKind::infiniband), fabric);
    fitted.merge({.gpus = entries_of(fit), .notes = fit.notes});
  }
  if (!is_empty(fabric)) fitted.networks.push_back(fabric);
  if (!is_empty(runner)) fitted.frameworks.push_back(runner);
  profile.merge(fitted);
}

std::optional<double> mean_residual(const Measurement& measurement) {
  double sum = 0;
  int count = 0;
  for (const Sample& sample : measurement.samples) {
    if (!sample.residual || !sample.flag.empty()) continue;
    sum += std::abs(*sample.residual);
    ++count;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

}  // namespace gputwin::calibrate
