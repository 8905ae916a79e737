#include "calibrate/measure/devices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/statistics.hpp"
#include "calibrate/import/tool_output.hpp"

namespace gputwin::calibrate {
namespace {

using SampleKey =
    std::tuple<std::vector<std::string>, MeasurementKind, Precision, std::optional<std::array<int, 3>>, double>;

SampleKey key_of(const Measurement& taken, const Sample& sample) {
  return {taken.gpus, taken.kind, taken.precision, sample.shape, sample.bytes.value()};
}

/// Throttled samples count: throttling is how a GPU comes to be slow.
std::optional<double> slowdown_in(MeasurementKind kind, const std::vector<Measurement>& device,
                                  const std::map<SampleKey, std::vector<double>>& times) {
  std::vector<double> ratios;
  for (const Measurement& taken : device) {
    if (taken.kind != kind) continue;
    for (const Sample& sample : taken.samples)
      ratios.push_back(sample.time.value() / median(times.at(key_of(taken, sample))));
  }
  return ratios.empty() ? std::nullopt : std::optional(median(ratios));
}

}  // namespace

std::vector<DeviceSet> device_sets(std::string_view listing, const std::optional<std::string>& visible) {
  const auto allows = [&](std::string_view id) {
    return !visible || contains("," + *visible + ",", fmt::format(",{},", id));
  };
  std::vector<DeviceSet> sets;
  std::vector<std::string_view> whole;
  std::string_view card;
  std::string_view card_id;
  bool card_allowed = false;
  const ToolOutput output{std::string(listing), "nvidia-smi -L"};
  for (const std::string_view line : output.lines()) {
    const Words words = split(line);
    const std::string_view id = between(line, "(UUID:", ")");
    if (words.size() < 3 || id.empty()) continue;
    if (words[0] == "GPU") {
      card = between(line, ": ", "(UUID:");
      card_id = id;
      card_allowed = allows(id) || allows(words[1].substr(0, words[1].find(':')));
      if (card_allowed) whole.push_back(id);
    } else if (words[0] == "MIG") {
      std::erase(whole, card_id);
      DeviceSet slice{fmt::format("a {} slice of the {}", words[1], card), std::string(id)};
      if ((card_allowed || allows(id)) && std::ranges::count(sets, slice.name, &DeviceSet::name) == 0)
        sets.push_back(std::move(slice));
    }
  }
  if (!sets.empty() && !whole.empty())
    sets.insert(sets.begin(), {"the whole GPUs", fmt::format("{}", fmt::join(whole, ","))});
  return sets;
}

std::vector<DeviceSlowdown> slowdowns_of(const std::vector<std::vector<Measurement>>& by_device) {
  std::map<SampleKey, std::vector<double>> times;
  for (const auto& device : by_device) {
    for (const Measurement& taken : device) {
      for (const Sample& sample : taken.samples) times[key_of(taken, sample)].push_back(sample.time.value());
    }
  }
  std::vector<DeviceSlowdown> slowdowns;
  for (const auto& device : by_device) {
    const auto compute = slowdown_in(MeasurementKind::gemm, device, times);
    const auto memory = slowdown_in(MeasurementKind::memory, device, times);
    if (!compute || !memory) return {};
    const Measurement& own = *std::ranges::find(device, MeasurementKind::gemm, &Measurement::kind);
    slowdowns.push_back({own.hosts.empty() ? "" : own.hosts.front(), own.device.value_or(0), *compute, *memory});
  }
  return slowdowns;
}

std::vector<std::string> straggler_notes(const std::vector<DeviceSlowdown>& slowdowns) {
  constexpr double slow = 1.05;
  std::vector<std::string> notes;
  for (const auto& [host, device, compute, memory] : slowdowns) {
    if (compute <= slow && memory <= slow) continue;
    notes.push_back(fmt::format(
        "device {} of {} is a straggler: its GEMMs take {:.2f} times the usual time, and its memory traffic {:.2f}",
        device, host, compute, memory));
  }
  return notes;
}

std::string variability_csv(const std::vector<DeviceSlowdown>& slowdowns) {
  std::string text = "gpu,compute,memory\n";
  for (std::size_t gpu = 0; gpu < slowdowns.size(); ++gpu)
    text += fmt::format("{},{:.4f},{:.4f}\n", gpu, slowdowns[gpu].compute, slowdowns[gpu].memory);
  return text;
}

}  // namespace gputwin::calibrate
