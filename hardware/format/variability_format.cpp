#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/io/field.hpp"
#include "base/io/files.hpp"
#include "base/io/keys.hpp"
#include "base/io/table.hpp"
#include "base/statistics.hpp"
#include "hardware/format/cluster_format.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr double least_slowdown = 0.1;
constexpr double most_slowdown = 100;
constexpr auto sample_names = std::to_array<std::string_view>({"gpus", "runs"});

Value<std::vector<double>> slowdown_list() { return takes::list_of(takes::number(least_slowdown, most_slowdown)); }
Value<double> spread_value() { return takes::number(0, 0.5); }

/// PAL's files have columns GPU_ID and PerfVar_classA, beside others that say where the GPU is.
constexpr std::string_view pal_prefix = "perfvar_class";
constexpr auto index_names = std::to_array<std::string_view>({"gpu", "gpu_id"});
constexpr auto place_words = std::to_array<std::string_view>(
    {"aisle",     "bay",     "blade",    "board",  "bus",      "cabinet", "card",     "chassis", "chip",   "cluster",
     "column",    "cuda",    "dev",      "device", "domain",   "global",  "gpu",      "group",   "host",   "id",
     "idx",       "index",   "instance", "island", "leaf",     "local",   "location", "machine", "minor",  "module",
     "name",      "nic",     "nid",      "no",     "node",     "nr",      "num",      "numa",    "number", "ordinal",
     "partition", "pci",     "pcie",     "pdu",    "physical", "pod",     "position", "rack",    "rail",   "rank",
     "room",      "row",     "serial",   "server", "shelf",    "site",    "sled",     "slot",    "socket", "switch",
     "tray",      "unnamed", "uuid",     "worker", "zone"});

/// Tells whether a title such as "Node", "rack_no" or "LocalGpuId" is made of words that say where a GPU is.
bool names_a_place(std::string column) {
  std::erase_if(column, [](char letter) { return letter < 'a' || letter > 'z'; });
  std::vector<bool> word_ends(column.size() + 1);
  word_ends.front() = !column.empty();
  for (std::size_t start = 0; start < column.size(); ++start) {
    if (!word_ends[start]) continue;
    for (const std::string_view word : place_words) {
      if (std::string_view(column).substr(start).starts_with(word)) word_ends[start + word.size()] = true;
    }
  }
  return word_ends.back();
}

bool names_slowdowns(std::string_view column) {
  return column.starts_with(pal_prefix) || contains(column, "slowdown") || contains(column, "slow_down");
}

/// Classes are named in any letter case.
std::vector<std::pair<std::string, Field>> by_class_name(const Field& field) {
  auto members = field.members();
  std::set<std::string> names;
  for (auto& [name, value] : members) {
    name = lower_case(name);
    if (!names.insert(name).second) value.fail("this class is given twice; keep one");
  }
  return members;
}

/// Gives the class of each column that has one. Where titles say which columns are slowdowns, the rest are remarks.
std::map<std::string, std::string> classes_in(const Table& table, const Field& field) {
  std::map<std::string, std::string> classes;
  std::set<std::string> names;
  std::vector<std::string> columns = table.columns();
  std::erase_if(columns,
                [&](const std::string& column) { return names_a_place(column) || !table.holds_numbers(column); });
  if (std::ranges::any_of(columns, names_slowdowns)) std::erase_if(columns, std::not_fn(names_slowdowns));
  for (const std::string& column : columns) {
    const std::string name =
        column.starts_with(pal_prefix) ? column.substr(pal_prefix.size()) : lower_case(table.title(column));
    classes[column] = name;
    if (!names.insert(name).second) field.fail(fmt::format("two columns are of class {}; keep one", printable(name)));
  }
  if (classes.empty())
    field.fail(
        R"(the file has no column of numbers beside "gpu" and other places; add one named "slowdown", 1 being nominal)");
  return classes;
}

void read_slowdown_file(const Field& field, Variability& variability, int gpu_count) {
  const Table table(read_text_file(field.path()), field.path().string(), {}, {.expected = index_names});
  const std::string_view index = table.has("gpu_id") && !table.holds_numbers("gpu") ? "gpu_id" : "gpu";
  if (!table.has(index)) field.fail("the file has no column \"gpu\"; add one with each GPU's index, from 0");
  const auto classes = classes_in(table, field);
  std::vector<bool> listed(gpu_count);
  std::vector<int> gpus;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const int gpu = table.integer(row, index, 0, gpu_count - 1);
    gpus.push_back(gpu);
    if (listed[gpu])
      table.fail(row, index, "this GPU is listed twice; keep one row, and count GPUs through the whole cluster");
    listed[gpu] = true;
  }
  if (const auto missing = std::ranges::find(listed, false); missing != listed.end()) {
    field.fail(fmt::format("the file has no row for GPU {}; list each of the cluster's GPUs, 0 to {}",
                           missing - listed.begin(), gpu_count - 1));
  }
  for (const auto& [column, job_class] : classes) {
    std::vector<double>& values = variability.slowdowns[job_class];
    values.resize(gpu_count);
    for (std::size_t row = 0; row < table.rows(); ++row) {
      values[gpus[row]] = table.number(row, column, least_slowdown, most_slowdown);
    }
  }
}

void read_slowdown_lists(const Field& field, Variability& variability, int gpu_count) {
  for (const auto& [job_class, list] : by_class_name(field)) {
    if (std::ssize(list.items()) != gpu_count)
      list.fail(fmt::format("give a slowdown for each of the {} GPUs", gpu_count));
    variability.slowdowns[job_class] = slowdown_list().read(list);
  }
}

/// The file has a row for each run, with the GPU's `uuid` and the run's time in `perf`.
std::vector<double> read_measured_runs(const Field& field, bool by_run) {
  const Table table = Table::of_file(field.path(), {"uuid", "perf"});
  std::vector<double> runs;
  std::map<std::string_view, std::vector<double>> by_gpu;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.text(row, "perf").empty()) continue;
    if (table.text(row, "uuid").empty()) table.fail(row, "uuid", "name the GPU that made this run");
    runs.push_back(table.number(row, "perf", 1e-12, 1e18));
    by_gpu[table.text(row, "uuid")].push_back(runs.back());
  }
  if (runs.empty()) field.fail("the file has no measurement; add a row for each run");
  std::vector<double> times = by_run ? runs : transformed(by_gpu, [](const auto& gpu) { return median(gpu.second); });
  const double typical = median(times);
  for (double& time : times) time = std::clamp(time / typical, least_slowdown, most_slowdown);
  return times;
}

std::vector<double> read_slowdown_profile(const Field& field, std::string_view sample) {
  static const Field built_in = data_file("variability")["profiles"];
  if (field.is_text() && contains(field.text(), ".")) return read_measured_runs(field, sample == "runs");
  if (field.is_text()) return read_slowdown_profile(built_in.member_named(field)[sample], sample);
  std::vector<double> slowdowns = slowdown_list().read(field);
  if (slowdowns.empty()) field.fail("list at least one slowdown");
  return slowdowns;
}

void read_spread(const Field& field, Variability& variability, int /*gpu_count*/) {
  if (!field.is_object()) {
    variability.spread = spread_value().read(field);
    return;
  }
  for (const auto& [name, value] : by_class_name(field)) variability.spreads[name] = spread_value().read(value);
}

Json write_spread(const Variability& variability, int /*gpu_count*/) {
  if (!variability.slowdowns.empty() || !variability.profiles.empty()) return {};
  return variability.spreads.empty() ? Json(variability.spread)
                                     : takes::map_of(spread_value()).write(variability.spreads);
}

Json write_lists(const std::map<std::string, std::vector<double>>& by_class) {
  return by_class.empty() ? Json() : takes::map_of(slowdown_list()).write(by_class);
}

const Keys<Variability>& drift_keys() {
  static const Keys<Variability> keys(
      "drift",
      Key("spread", &Variability::drift, spread_value(), "A GPU wanders by this standard deviation.",
          {.required = true}),
      Key("time", &Variability::drift_time, takes::quantity<Seconds>({.least = Seconds(60)}),
          "It forgets where it was in about this time."));
  return keys;
}

/// The context is the cluster's number of GPUs.
const Keys<Variability, const int>& variability_keys() {
  using V = Variability;
  using Row = Key<V, const int>;
  const KeyOptions none{.by_default = "none"};
  static const Keys<V, const int> keys(
      "variability",
      Row("spread", schemas::any_of({spread_value().schema, schemas::map_of(spread_value().schema)}),
          "Slowdowns are drawn with this standard deviation, or with one for each class of job.", {.by_default = "0"},
          read_spread, write_spread),
      Row("file", takes::text().schema, "This CSV has a column `gpu`, and one of slowdowns for each class of job.",
          none, read_slowdown_file),
      Row("slowdowns", schemas::map_of(slowdown_list().schema),
          "This lists every GPU's slowdown for each class of job.", none, read_slowdown_lists,
          [](const V& given, int /*gpu_count*/) { return write_lists(given.slowdowns); }),
      Row("profiles",
          schemas::map_of(
              schemas::any_of({takes::text().schema, schemas::with(slowdown_list().schema, "minItems", 1)})),
          "For each class, a GPU draws from this built-in profile, CSV of runs or list of slowdowns.", none, {},
          [](const V& given, int /*gpu_count*/) {
            return given.slowdowns.empty() ? write_lists(given.profiles) : Json();
          }),
      Row("sample", takes::one_name_of(sample_names),
          "A profile draws among the measured GPUs' medians, or among runs.", {.by_default = "gpus"}),
      Row(
          "drift", drift_keys().schema(), "Each GPU wanders about its lasting slowdown.", none,
          [](const Field& field, V& read, int /*gpu_count*/) { drift_keys().read(field, read); },
          [](const V& given, int /*gpu_count*/) { return given.drift > 0 ? drift_keys().write(given) : Json(); }));
  return keys;
}

}  // namespace

void read_variability(const Field& field, Cluster& cluster) {
  field.allow(variability_keys().names());
  const std::array given{field.has("spread"), field.has("file"), field.has("slowdowns"), field.has("profiles")};
  if (std::ranges::count(given, true) > 1)
    field.fail(R"(give only one of "spread", "file", "slowdowns" and "profiles")");
  variability_keys().read_known(field, cluster.variability, cluster.gpu_count());
  const auto sample = field.find("sample");
  for (const auto& [name, profile] : by_class_name(field.object_at("profiles"))) {
    cluster.variability.profiles[name] =
        read_slowdown_profile(profile, sample_names.at(sample ? sample->position_in(sample_names) : 0));
  }
}

Json write_variability(const Cluster& cluster) {
  return variability_keys().write(cluster.variability, cluster.gpu_count());
}

Schema variability_schema() { return variability_keys().schema(); }

}  // namespace gputwin::inline hardware
