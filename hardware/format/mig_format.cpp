#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "hardware/format/cluster_format.hpp"
#include "hardware/mig.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr int most_slices = 64;

/// A layout is written with an entry for each card, so the context is the card's index.
using LayoutEntryKeys = Keys<MigSetup::Card, const int>;

Json write_slices(const MigSetup::Card& card, int /*index*/) {
  Json counts = Json::object();
  const std::vector<std::string> names = card.slices.value_or(std::vector<std::string>());
  for (const std::string& name : names) counts.set(name, std::ranges::count(names, name));
  return counts;
}

/// The keys are mig-parted's. An entry is read only for the cards to which it applies, so no row reads itself.
const LayoutEntryKeys& layout_entry_keys() {
  using Row = LayoutEntryKeys::Row;
  static const LayoutEntryKeys keys(
      "mig_entry",
      Row("devices",
          schemas::any_of({takes::one_name_of(std::to_array<std::string_view>({"all"})),
                           schemas::list_of(takes::integer(0, limits::gpus_per_node).schema)}),
          "The entry applies to these cards of a node.", {.required = true}, {},
          [](const MigSetup::Card& /*card*/, int index) { return Json(std::vector{index}); }),
      Row("device-filter", schemas::one_or_many(takes::text().schema),
          "The entry applies only to cards with these PCI IDs.", {.by_default = "any card"}),
      Row("mig-enabled", takes::boolean().schema, "MIG is on for these cards.", {.required = true}, {},
          [](const MigSetup::Card& card, int /*index*/) { return Json(card.slices.has_value()); }),
      Row("mig-devices", schemas::map_of(takes::integer(0, most_slices).schema),
          "Each card gets this many slices of each profile, such as 1g.5gb.", {.by_default = "none"}, {},
          write_slices));
  return keys;
}

Json write_layout(const MigSetup& setup, std::monostate /*context*/) {
  Json layout = Json::array();
  for (int index = 0; index < std::ssize(setup.cards); ++index)
    layout.push(layout_entry_keys().write(setup.cards[index], index));
  return layout;
}

Value<Seconds> written_in_seconds(Value<Seconds> value) {
  value.write = [](const Seconds& time) { return Json(time.value()); };
  return value;
}

const Keys<MigSetup>& mig_keys() {
  using Row = Key<MigSetup>;
  static const Keys<MigSetup> keys(
      "mig",
      Row("strategy", &MigSetup::strategy, takes::choice<MigStrategy>(),
          "`mixed` offers each kind of slice by its own name, and `single` offers the only kind as a GPU."),
      Row("config", takes::text().schema, "This is the path of a mig-parted file, or of the ConfigMap that holds one.",
          {.by_default = "none"}),
      Row("layout", schemas::any_of({takes::text().schema, schemas::list_of(layout_entry_keys().schema())}),
          "This names one of the file's mig-configs, or lists such entries itself.", {.required = true}, {},
          write_layout),
      Row("reconfigure", &MigSetup::reconfigure, written_in_seconds(takes::quantity_or_zero<Seconds>()),
          "Cutting an idle card anew takes this time.", {.by_default = "a fixed layout"}));
  return keys;
}

std::vector<Field> documents_in(const std::string& text, const std::string& origin) {
  std::vector<Field> documents;
  for (const Field& item : Field(parse_yaml(text, origin), origin).items()) {
    if (item.is_object()) documents.emplace_back(item.json(), origin);
  }
  return documents;
}

std::optional<Field> layouts_of(const Field& document) {
  auto layouts = document.find("mig-configs");
  if (layouts && document["version"].label() != "v1")
    document.fail_at("version", "only v1 is known; write version: v1");
  return layouts;
}

/// Finds the `mig-configs` of a mig-parted file, or of the one that a ConfigMap holds as text.
std::optional<Field> find_layouts(const std::string& text, const std::string& origin) {
  for (const Field& document : documents_in(text, origin)) {
    if (auto layouts = layouts_of(document)) return layouts;
    for (const auto& [name, file] : document.object_at("data").members()) {
      if (!file.is_text() || !contains(file.text(), "mig-configs")) continue;
      for (const Field& held : documents_in(file.text(), origin + ": " + printable(name))) {
        if (auto layouts = layouts_of(held)) return layouts;
      }
    }
  }
  return std::nullopt;
}

Field find_layout(const Field& field) {
  Field layout = field["layout"];
  if (!layout.is_text()) {
    if (field.has("config")) field.fail_at("config", R"("layout" is spelt out; remove this, or name a layout of it)");
    return layout;
  }
  const std::filesystem::path path = field["config"].path();
  const auto layouts = find_layouts(read_text_file(path), path.string());
  if (!layouts)
    throw InputError(path.string() +
                     ": there is no mig-configs; name a mig-parted file, or the ConfigMap that holds one");
  return layouts->member_named(layout);
}

bool applies_to(const Field& entry, int index, const MigGeometry* geometry) {
  if (const auto filter = entry.find("device-filter")) {
    const auto ids = filter->one_or_many();
    const auto is_own = [&](const Field& id) {
      return geometry != nullptr && lower_case(id.text()) == lower_case(geometry->pci_id);
    };
    if (!ids.empty() && std::ranges::none_of(ids, is_own)) return false;
  }
  const Field devices = entry["devices"];
  if (devices.is_text() && devices.text() != "all") devices.fail("write all, or a list such as [0, 1]");
  return devices.is_text() || std::ranges::any_of(devices.items(), [&](const Field& device) {
           return device.integer(0, limits::gpus_per_node) == index;
         });
}

std::string lacks_mig(const GpuType& gpu) {
  return fmt::format(
      R"(the {} has no MIG profiles here; use an A30, A100, H100, H200, GH200, B200 or GB200, or a GPU with one as its "base")",
      printable(gpu.name));
}

[[noreturn]] void refuse_unused_layout(const Field& field, const NodeGroup& group, const Cluster& cluster) {
  if (group.slots.empty()) field.fail("these nodes have no GPU to cut; remove this");
  for (const int type : group.slots) {
    const GpuType& gpu = cluster.gpu_types[type];
    const MigGeometry* geometry = mig_geometry(gpu);
    if (geometry == nullptr) continue;
    field.fail_at(
        "layout",
        fmt::format("no entry of it applies to these GPUs; check its devices and device-filter (the {} is {})",
                    printable(gpu.name), geometry->pci_id));
  }
  field.fail(lacks_mig(cluster.gpu_types[group.slots.front()]));
}

std::vector<std::string> read_slices(const Field& entry, int index, const GpuType& gpu) {
  const MigGeometry* geometry = mig_geometry(gpu);
  if (geometry == nullptr) entry.fail_at("mig-enabled", lacks_mig(gpu));
  std::vector<std::string> slices;
  for (const auto& [name, count] : entry.object_at("mig-devices").members()) {
    if (geometry->find(name) == nullptr) {
      const auto names = names_in(geometry->profiles, &MigProfile::name);
      count.fail(fmt::format("the {} has no such profile; use one of: {}", gpu.name, fmt::join(names, ", ")));
    }
    slices.insert(slices.end(), count.integer(0, most_slices), name);
  }
  if (!geometry->place(slices)) {
    entry.fail_at("mig-devices",
                  fmt::format("these slices cannot be placed on GPU {} ({}): {}; ask for fewer or smaller ones", index,
                              gpu.name, geometry->obstacle(slices)));
  }
  // The largest slice comes first, as among the card's slots.
  std::ranges::sort(slices, std::greater(), [&](const std::string& name) { return geometry->find(name); });
  return slices;
}

void check_single(const Field& field, const MigSetup& setup) {
  if (setup.reconfigure) field.fail_at("reconfigure", R"(cards that are cut anew differ; use the "mixed" strategy)");
  std::set<std::string> kinds;
  for (const MigSetup::Card& card : setup.cards) {
    if (card.slices && !card.slices->empty()) {
      kinds.insert(card.slices->begin(), card.slices->end());
    } else {
      kinds.insert(card.slices ? "a GPU without slices" : "a whole GPU");
    }
  }
  if (kinds.size() < 2) return;
  field.fail_at(
      "strategy",
      fmt::format(R"(this needs one kind of slice on every GPU of a node, and the layout has {}; use "mixed")",
                  fmt::join(kinds, ", ")));
}

}  // namespace

MigSetup read_mig(const Field& field, const NodeGroup& group, const Cluster& cluster) {
  MigSetup setup;
  mig_keys().read(field, setup);
  const std::vector<Field> entries = find_layout(field).items();
  for (const Field& entry : entries) entry.allow(layout_entry_keys().names());
  const auto last_first = std::views::reverse(entries);
  bool applies = false;
  for (int index = 0; index < group.gpus(); ++index) {
    MigSetup::Card& card = setup.cards.emplace_back(MigSetup::Card{group.slots[index]});
    const GpuType& gpu = cluster.gpu_types[card.type];
    // mig-parted applies the entries in turn, so the last that matches stands.
    const auto entry = std::ranges::find_if(
        last_first, [&](const Field& known) { return applies_to(known, index, mig_geometry(gpu)); });
    if (entry == last_first.end()) continue;
    applies = true;
    if ((*entry)["mig-enabled"].boolean()) {
      card.slices = read_slices(*entry, index, gpu);
    } else if (!entry->object_at("mig-devices").members().empty()) {
      entry->fail_at("mig-devices", "these need mig-enabled: true; set that, or remove them");
    }
  }
  if (!applies) refuse_unused_layout(field, group, cluster);
  if (setup.strategy == MigStrategy::single) check_single(field, setup);
  return setup;
}

Json write_mig(const MigSetup& setup) { return mig_keys().write(setup); }

Schema mig_schema() { return mig_keys().schema(); }

}  // namespace gputwin::inline hardware
