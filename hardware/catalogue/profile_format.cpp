#include "hardware/catalogue/profile_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/keys.hpp"
#include "base/io/version.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/gpu_format.hpp"
#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {
namespace {

using EntryKey = Key<Profile::Entry>;

template <class Unit>
Value<Unit> constant_value(double least, double most) {
  if constexpr (std::is_same_v<Unit, double>) {
    return takes::number(least, most);
  } else {
    return least > 0 ? takes::quantity<Unit>({Unit(least), Unit(most)}) : takes::quantity_or_zero(Unit(most));
  }
}

template <class Constants, class Unit>
EntryKey constant_key(std::size_t index, Unit Constants::* /*member*/) {
  const Constant<Constants>& constant = constants_of(Constants{})[index];
  const Value<Unit> value = constant_value<Unit>(constant.least, constant.most);
  const auto read = [=](const Field& field, Profile::Entry& entry, auto& /*context*/) {
    entry.set(index, value.read(field) / Unit(1));
  };
  const auto write = [=](const Profile::Entry& entry, auto& /*context*/) {
    const auto found = std::ranges::find(entry.settings, index, &Profile::Setting::constant);
    return found == entry.settings.end() ? Json() : value.write(Unit(found->value));
  };
  return {constant.name, value.schema, constant.meaning, {.by_default = "the catalogue's"}, read, write};
}

std::vector<EntryKey> figure_keys() {
  using E = Profile::Entry;
  const auto rate = takes::quantity<Bandwidth>();
  const KeyOptions rated{.by_default = "the datasheet's", .written = Written::unless_default};
  std::vector<EntryKey> rows;
  add_peak_keys(rows, rated.by_default);
  rows.insert(rows.end(),
              {Key("memory_bandwidth", &E::memory_bandwidth, rate, "The GPU's memory has this peak rate.", rated),
               Key("link_bandwidth", &E::link_bandwidth, rate, "All its NVLinks together have this rate.", rated),
               Key("pcie_bandwidth", &E::pcie_bandwidth, rate, "Its PCIe link has this rate.", rated),
               Key("idle_power", &E::idle_power, takes::quantity<Watts>(), "It draws this much when idle.", rated)});
  return rows;
}

template <class Constants>
std::vector<EntryKey> with_constant_keys(std::vector<EntryKey> rows) {
  const auto constants = constants_of(Constants{});
  for (std::size_t index = 0; index < constants.size(); ++index)
    rows.push_back(std::visit([&](auto member) { return constant_key(index, member); }, constants[index].member));
  return rows;
}

/// A section has an entry for each target, in the file's order.
Value<std::vector<Profile::Entry>> section_of(const Keys<Profile::Entry>& keys) {
  const auto read = [&keys](const Field& section) {
    std::vector<Profile::Entry> entries;
    for (const auto& [target, values] : section.members()) {
      entries.push_back({.target = target});
      keys.read(values, entries.back());
    }
    return entries;
  };
  const auto write = [&keys](const std::vector<Profile::Entry>& entries) {
    Json section = Json::object();
    for (const Profile::Entry& entry : entries) section.set(entry.target, keys.write(entry));
    return section;
  };
  return {read, write, schemas::map_of(keys.schema())};
}

const Keys<Profile>& profile_keys() {
  static const Keys<Profile::Entry> gpu("gpu_constants", with_constant_keys<GpuConstants>(figure_keys()));
  static const Keys<Profile::Entry> network("network_constants", with_constant_keys<NetworkConstants>({}));
  static const Keys<Profile::Entry> framework("framework_constants", with_constant_keys<FrameworkConstants>({}));
  const KeyOptions if_any{.written = Written::unless_default};
  static const Keys<Profile> keys(
      "profile",
      Key<Profile>("version", takes::integer(1, profile_version).schema, "The profile has this version of the format.",
                   {.by_default = "the newest"}, {},
                   [](const Profile& /*profile*/, auto& /*context*/) { return Json(profile_version); }),
      Key<Profile>("checksum", takes::text().schema,
                   "This tells gputwin whether someone has edited a file that it wrote.", {.by_default = "none"}),
      Key("name", &Profile::name, takes::text(), "Messages call a profile that is no file by this name.",
          {.by_default = "its position in the list", .written = Written::unless_default}),
      Key("gpus", &Profile::gpus, section_of(gpu),
          "GPUs get these constants and figures by *, architecture, family or variant, and the narrower wins."),
      Key("networks", &Profile::networks, section_of(network),
          "Networks get these constants by *, by kind, or by `fabric` for the measured kind."),
      Key("frameworks", &Profile::frameworks, section_of(framework),
          "Frameworks get these constants by *, by name, or by `runner` for gputwin's own."),
      Key("notes", &Profile::notes, takes::list_of(takes::text()), "These say what the import and the fit found.",
          if_any),
      Key("assumed", &Profile::assumed, takes::list_of(takes::text()),
          "These say what was guessed about the measurements, and every result lists them.", if_any),
      Key("measurements", &Profile::measurements, takes::list_of(measurement_value()),
          "The constants were fitted to these samples.", if_any));
  return keys;
}

void allow_targets(const Field& profile, std::string_view key, std::vector<std::string_view> targets) {
  targets.push_back(Profile::any);
  if (const auto section = profile.find(key)) section->allow(targets);
}

std::string proper_gpu_target(const Field& gpus, const std::string& target,
                              const std::vector<std::string_view>& custom) {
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
  Profile profile;
  profile_keys().read(field, profile);
  return profile;
}

Profile read_user_profile(const Field& field, const std::vector<std::string_view>& custom_gpus) {
  Profile profile = read_profile(field);
  auto frameworks = names_in(catalogue::frameworks(), &Framework::name);
  frameworks.insert(frameworks.begin(), Profile::runner);
  allow_targets(field, "frameworks", frameworks);
  std::vector<std::string_view> networks(network_kind_names.begin(), network_kind_names.end());
  networks.push_back(Profile::fabric);
  allow_targets(field, "networks", networks);
  // A GPU that was measured is no slip of the pen, even if the catalogue lacks it.
  std::vector<std::string_view> known = custom_gpus;
  for (const Measurement& taken : profile.measurements) known.insert(known.end(), taken.gpus.begin(), taken.gpus.end());
  std::vector<std::string> seen;
  for (Profile::Entry& entry : profile.gpus) {
    const std::string target = proper_gpu_target(field["gpus"], entry.target, known);
    if (std::ranges::find(seen, target) != seen.end()) {
      field["gpus"].fail_at(entry.target, fmt::format("an earlier key also means {}; merge the two", target));
    }
    seen.push_back(target);
    entry.target = target;
  }
  return profile;
}

Json write_profile(const Profile& profile) { return profile_keys().write(profile); }

Schema profile_schema() { return profile_keys().schema(); }

std::string profile_text(const Profile& profile) {
  // The levels are the file, its sections, their entries, and a measurement's keys, so each sample has one line.
  constexpr int levels = 4;
  return write_profile(profile).indented(levels) + '\n';
}

}  // namespace gputwin::inline hardware
