#include "calibrate/profile_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "calibrate/fit/fit_profile.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/collective.hpp"

namespace gputwin::calibrate {
namespace {

std::string what_of(const Measurement& taken) {
  if (taken.kind == MeasurementKind::gemm) return fmt::format("gemm, {}", name_of(taken.precision));
  if (taken.kind != MeasurementKind::collective) return std::string(name_of(taken.kind));
  return fmt::format("{}, {} ranks{}", name_of(taken.op), taken.ranks,
                     taken.nodes ? " on " + counted(*taken.nodes, "node") : "");
}

std::string figure_of(const Measurement& taken) {
  Bandwidth rate;
  FlopRate arithmetic;
  const Sample* middle = taken.samples.empty() ? nullptr : &taken.samples[taken.samples.size() / 2];
  for (const Sample& sample : taken.samples) {
    const double bus = taken.kind == MeasurementKind::collective ? bus_factor(taken.op, taken.ranks) : 1;
    rate = std::max({rate, sample.rate, sample.time.positive() ? sample.bytes * bus / sample.time : Bandwidth()});
    if (const auto& sides = sample.shape)
      arithmetic = std::max(arithmetic, Flops(2.0 * (*sides)[0] * (*sides)[1] * (*sides)[2]) / sample.time);
  }
  if (middle == nullptr) return "";
  if (middle->time_alone.positive()) return fmt::format("{:.2f} x", middle->time / middle->time_alone);
  if (taken.kind == MeasurementKind::peer_latency) return to_text(middle->time);
  if (arithmetic.positive()) return to_text(arithmetic);
  if (rate.positive()) return to_text(rate);
  return middle->power.positive() ? to_text(middle->power) : to_text(middle->time);
}

std::string measurements_text(const Profile& profile) {
  constexpr std::size_t most_rows = 60;
  TextTable table("llrrr");
  table.add({"Measurement", "GPU", "Samples", "Best", "Fit error"});
  for (std::size_t row = 0; row < std::min(most_rows, profile.measurements.size()); ++row) {
    const Measurement& taken = profile.measurements[row];
    const auto error = mean_residual(taken);
    const auto flagged =
        std::ranges::count_if(taken.samples, [](const Sample& sample) { return !sample.flag.empty(); });
    const std::string place = taken.device ? fmt::format(" ({}:{})", fmt::join(taken.hosts, ","), *taken.device) : "";
    table.add({what_of(taken), fmt::format("{}{}", fmt::join(taken.gpus, " + "), taken.hosts.empty() ? "" : place),
               fmt::format("{}{}", flagged > 0 ? fmt::format("({} flagged) ", flagged) : "", taken.samples.size()),
               figure_of(taken), error ? fmt::format("{:.1f}%", 100 * *error) : "-"});
  }
  if (profile.measurements.size() > most_rows)
    table.add({fmt::format("and {} more", profile.measurements.size() - most_rows)});
  return profile.measurements.empty() ? "" : table.text() + "\n";
}

template <class Constants>
void add_entries(const std::vector<Profile::Entry>& entries, TextTable& table) {
  for (const Profile::Entry& entry : entries) {
    std::string target = entry.target;
    const auto add = [&](std::string_view name, const std::string& value) {
      table.add({target, std::string(name), value});
      target.clear();
    };
    const auto add_figure = [&](std::string_view name, auto figure) {
      if (figure.positive()) add(name, to_text(figure));
    };
    for (std::size_t i = 0; i < precision_names.size(); ++i) add_figure(precision_names.at(i), entry.peaks.at(i));
    add_figure("memory_bandwidth", entry.memory_bandwidth);
    add_figure("pcie_bandwidth", entry.pcie_bandwidth);
    add_figure("idle_power", entry.idle_power);
    for (const Profile::Setting& setting : entry.settings) {
      const auto& constant = constants_of(Constants{})[setting.constant];
      const auto text = [&]<class Unit>(Unit Constants::* /*member*/) {
        if constexpr (std::is_same_v<Unit, double>) {
          return fmt::format("{:.3g}", setting.value);
        } else {
          return to_text(Unit(setting.value));
        }
      };
      add(constant.name, std::visit(text, constant.member));
    }
  }
}

}  // namespace

Profile profile_to_extend(const std::string& path) {
  if (!std::filesystem::exists(path)) return {};
  try {
    return read_profile(Field::of_file(path));
  } catch (const InputError& error) {
    throw InputError(fmt::format("-o would replace a file that is no profile; choose another name ({})", error.what()));
  }
}

std::string describe_profile(const Profile& profile) {
  TextTable constants("llr");
  constants.add({"Fitted for", "Constant", "Value"});
  add_entries<GpuConstants>(profile.gpus, constants);
  add_entries<NetworkConstants>(profile.networks, constants);
  add_entries<FrameworkConstants>(profile.frameworks, constants);
  const bool fitted = !profile.gpus.empty() || !profile.networks.empty() || !profile.frameworks.empty();
  std::string text = measurements_text(profile) + (fitted ? constants.text() : "No constant was fitted.\n");
  if (!profile.notes.empty()) text += '\n';
  for (const std::string& note : profile.notes) text += fmt::format("Note: {}\n", printable(note, note.size()));
  return text;
}

}  // namespace gputwin::calibrate
