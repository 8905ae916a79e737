#include "hardware/catalogue/profile_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/version.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/measurement_format.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {
namespace {

template <class Constants>
double read_value(const Field& field, const Constant<Constants>& constant) {
  return std::visit(
      [&]<class Unit>(Unit Constants::* /*member*/) {
        if constexpr (std::is_same_v<Unit, double>) {
          return field.number(constant.least, constant.most);
        } else {
          const double value = field.quantity_or_zero<Unit>().value();
          if (value < constant.least || value > constant.most) {
            field.fail(fmt::format("write a value from {} to {}", to_text(Unit(constant.least)),
                                   to_text(Unit(constant.most))));
          }
          return value;
        }
      },
      constant.member);
}

template <class Constants>
Json write_value(double value, const Constant<Constants>& constant) {
  return std::visit(
      [&]<class Unit>(Unit Constants::* /*member*/) {
        if constexpr (std::is_same_v<Unit, double>) {
          return Json(value);
        } else {
          return Json(exact_text(Unit(value)));
        }
      },
      constant.member);
}

constexpr auto figure_names =
    std::to_array<std::string_view>({"memory_bandwidth", "link_bandwidth", "pcie_bandwidth", "idle_power"});

Profile::Figures read_figures(const Field& field) {
  Profile::Figures figures;
  for (std::size_t i = 0; i < precision_names.size(); ++i) field.read(precision_names.at(i), figures.peaks.at(i));
  field.read("memory_bandwidth", figures.memory_bandwidth);
  field.read("link_bandwidth", figures.link_bandwidth);
  field.read("pcie_bandwidth", figures.pcie_bandwidth);
  field.read("idle_power", figures.idle_power);
  return figures;
}

Json write_figures(const Profile::Figures& figures) {
  Json json = Json::object();
  const auto write = [&](std::string_view key, auto figure) {
    if (figure.positive()) json.set(key, exact_text(figure));
  };
  for (std::size_t i = 0; i < precision_names.size(); ++i) write(precision_names.at(i), figures.peaks.at(i));
  write("memory_bandwidth", figures.memory_bandwidth);
  write("link_bandwidth", figures.link_bandwidth);
  write("pcie_bandwidth", figures.pcie_bandwidth);
  write("idle_power", figures.idle_power);
  return json;
}

template <class Constants>
std::vector<Profile::Entry> read_section(const Field& profile, std::string_view key) {
  const auto section = profile.find(key);
  if (!section) return {};
  const auto constants = constants_of(Constants{});
  std::vector<std::string_view> names;
  for (const auto& constant : constants) names.push_back(constant.name);
  if constexpr (std::is_same_v<Constants, GpuConstants>) {
    names.insert(names.end(), precision_names.begin(), precision_names.end());
    names.insert(names.end(), figure_names.begin(), figure_names.end());
  }
  std::vector<Profile::Entry> entries;
  for (const auto& [target, values] : section->members()) {
    values.allow(names);
    Profile::Entry& entry = entries.emplace_back(Profile::Entry{.target = target, .figures = read_figures(values)});
    for (std::size_t i = 0; i < constants.size(); ++i) {
      if (const auto value = values.find(names[i])) entry.settings.push_back({i, read_value(*value, constants[i])});
    }
  }
  return entries;
}

template <class Constants>
Json write_section(const std::vector<Profile::Entry>& entries) {
  const auto constants = constants_of(Constants{});
  Json section = Json::object();
  for (const Profile::Entry& entry : entries) {
    Json values = write_figures(entry.figures);
    for (const auto& [index, value] : entry.settings) {
      values.set(constants[index].name, write_value(value, constants[index]));
    }
    section.set(entry.target, std::move(values));
  }
  return section;
}

void allow_targets(const Field& profile, std::string_view key, std::vector<std::string_view> targets) {
  targets.push_back(Profile::any);
  if (const auto section = profile.find(key)) section->allow(targets);
}

std::string proper_gpu_target(const Field& gpus, const std::string& target, const std::vector<std::string>& custom) {
  if (target == Profile::any || std::ranges::find(architecture_names, target) != architecture_names.end() ||
      std::ranges::find(custom, target) != custom.end()) {
    return target;
  }
  if (std::string family = catalogue::family_named(target); !family.empty()) return family;
  const GpuType* gpu = catalogue::find_gpu(target);
  if (gpu == nullptr) gpus.fail_at(target, "unknown GPU; " + catalogue::suggest_gpu(target));
  return gpu->name;
}

}  // namespace

Profile read_profile(const Field& field) {
  check_version(field, profile_version);
  field.allow({"version", "checksum", "name", "gpus", "networks", "frameworks", "notes", "assumed", "measurements"});
  Profile profile{.gpus = read_section<GpuConstants>(field, "gpus"),
                  .networks = read_section<NetworkConstants>(field, "networks"),
                  .frameworks = read_section<FrameworkConstants>(field, "frameworks")};
  field.read("name", profile.name);
  if (const auto notes = field.find("notes")) {
    for (const Field& note : notes->items()) profile.notes.push_back(note.text());
  }
  if (const auto assumed = field.find("assumed")) {
    for (const Field& sentence : assumed->items()) profile.assumed.push_back(sentence.text());
  }
  if (const auto measurements = field.find("measurements")) {
    for (const Field& item : measurements->items()) profile.measurements.push_back(read_measurement(item));
  }
  return profile;
}

Profile read_user_profile(const Field& field, const std::vector<std::string>& custom_gpus) {
  Profile profile = read_profile(field);
  std::vector<std::string_view> frameworks{Profile::runner};
  for (const Framework& framework : catalogue::frameworks()) frameworks.emplace_back(framework.name);
  allow_targets(field, "frameworks", frameworks);
  std::vector<std::string_view> networks(network_kind_names.begin(), network_kind_names.end());
  networks.push_back(Profile::fabric);
  allow_targets(field, "networks", networks);
  // A GPU that was measured is no slip of the pen, even if the catalogue lacks it.
  std::vector<std::string> known = custom_gpus;
  for (const Measurement& taken : profile.measurements) known.insert(known.end(), taken.gpus.begin(), taken.gpus.end());
  std::vector<std::string> seen;
  for (Profile::Entry& entry : profile.gpus) {
    const std::string target = proper_gpu_target(field["gpus"], entry.target, known);
    if (std::ranges::find(seen, target) != seen.end()) {
      field["gpus"].fail_at(entry.target, fmt::format("an earlier key also means {}; merge the two", target));
    }
    entry.target = seen.emplace_back(target);
  }
  return profile;
}

Json write_profile(const Profile& profile) {
  Json json = Json::object({{"version", profile_version}});
  if (!profile.name.empty()) json.set("name", profile.name);
  json.set("gpus", write_section<GpuConstants>(profile.gpus))
      .set("networks", write_section<NetworkConstants>(profile.networks))
      .set("frameworks", write_section<FrameworkConstants>(profile.frameworks));
  if (!profile.notes.empty()) json.set("notes", profile.notes);
  if (!profile.assumed.empty()) json.set("assumed", profile.assumed);
  Json measurements = Json::array();
  for (const Measurement& measurement : profile.measurements) measurements.push(write_measurement(measurement));
  if (!profile.measurements.empty()) json.set("measurements", std::move(measurements));
  return json;
}

std::string profile_text(const Profile& profile) {
  // The file, its sections, their entries, a measurement's keys, its samples.
  constexpr int levels = 4;
  return write_profile(profile).indented(levels) + '\n';
}

}  // namespace gputwin::inline hardware
