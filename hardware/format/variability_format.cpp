#include "hardware/format/variability_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "base/io/data_files.hpp"
#include "base/io/files.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "base/statistics.hpp"

namespace gputwin::inline hardware {
namespace {

using Slowdowns = decltype(Variability::slowdowns);

constexpr double least_slowdown = 0.1;
constexpr double most_slowdown = 100;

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

/// Whether a title such as "Node", "rack_no" or "LocalGpuId" is made of words that say where a GPU is.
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
  return column.starts_with(pal_prefix) || column.find("slowdown") != std::string_view::npos ||
         column.find("slow_down") != std::string_view::npos;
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
    const std::string& name = classes[column] =
        column.starts_with(pal_prefix) ? column.substr(pal_prefix.size()) : lower_case(table.title(column));
    if (!names.insert(name).second) field.fail(fmt::format("two columns are of class {}; keep one", printable(name)));
  }
  if (classes.empty())
    field.fail(
        R"(the file has no column of numbers beside "gpu" and other places; add one named "slowdown", 1 being nominal)");
  return classes;
}

Slowdowns read_file(const Field& field, int gpu_count) {
  const Table table(read_text_file(field.path()), field.path().string(), {}, {.expected = index_names});
  const std::string_view index = table.has("gpu_id") && !table.holds_numbers("gpu") ? "gpu_id" : "gpu";
  if (!table.has(index)) field.fail("the file has no column \"gpu\"; add one with each GPU's index, from 0");
  const auto classes = classes_in(table, field);
  std::vector<bool> listed(gpu_count);
  std::vector<int> gpus;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const int gpu = gpus.emplace_back(table.integer(row, index, 0, gpu_count - 1));
    if (listed[gpu])
      table.fail(row, index, "this GPU is listed twice; keep one row, and count GPUs through the whole cluster");
    listed[gpu] = true;
  }
  if (const auto missing = std::ranges::find(listed, false); missing != listed.end()) {
    field.fail(fmt::format("the file has no row for GPU {}; list each of the cluster's GPUs, 0 to {}",
                           missing - listed.begin(), gpu_count - 1));
  }
  Slowdowns slowdowns;
  for (const auto& [column, job_class] : classes) {
    std::vector<double>& values = slowdowns[job_class] = std::vector<double>(gpu_count);
    for (std::size_t row = 0; row < table.rows(); ++row) {
      values[gpus[row]] = table.number(row, column, least_slowdown, most_slowdown);
    }
  }
  return slowdowns;
}

Slowdowns read_lists(const Field& field, int gpu_count) {
  Slowdowns slowdowns;
  for (const auto& [job_class, list] : by_class_name(field)) {
    const auto items = list.items();
    if (std::ssize(items) != gpu_count) list.fail(fmt::format("give a slowdown for each of the {} GPUs", gpu_count));
    std::vector<double>& values = slowdowns[job_class];
    for (const Field& item : items) values.push_back(item.number(least_slowdown, most_slowdown));
  }
  return slowdowns;
}

/// A row for each run: the GPU's `uuid`, and the time that it took in `perf`.
std::vector<double> read_measurements(const Field& field, bool by_run) {
  const Table table = Table::of_file(field.path(), {"uuid", "perf"});
  std::vector<double> runs;
  std::map<std::string_view, std::vector<double>> by_gpu;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    if (table.text(row, "perf").empty()) continue;
    if (table.text(row, "uuid").empty()) table.fail(row, "uuid", "name the GPU that made this run");
    by_gpu[table.text(row, "uuid")].push_back(runs.emplace_back(table.number(row, "perf", 1e-12, 1e18)));
  }
  if (runs.empty()) field.fail("the file has no measurement; add a row for each run");
  std::vector<double> times = runs;
  if (!by_run) {
    times.clear();
    for (const auto& [gpu, own] : by_gpu) times.push_back(median(own));
  }
  const double typical = median(times);
  for (double& time : times) time = std::clamp(time / typical, least_slowdown, most_slowdown);
  return times;
}

std::vector<double> read_profile(const Field& field, std::string_view sample) {
  static const Field built_in = data_file("variability")["profiles"];
  if (field.is_text() && field.text().find('.') != std::string::npos) return read_measurements(field, sample == "runs");
  if (field.is_text()) {
    const auto profiles = built_in.members();
    std::vector<std::string_view> names;
    names.reserve(profiles.size());
    for (const auto& [name, profile] : profiles) names.emplace_back(name);
    return read_profile(profiles[field.position_in(names)].second[sample], sample);
  }
  std::vector<double> slowdowns;
  for (const Field& item : field.items()) slowdowns.push_back(item.number(least_slowdown, most_slowdown));
  if (slowdowns.empty()) field.fail("list at least one slowdown");
  return slowdowns;
}

void read_draws(const Field& field, Variability& variability) {
  if (const auto spread = field.find("spread"); spread && spread->is_object()) {
    for (const auto& [name, value] : by_class_name(*spread)) variability.spreads[name] = value.number(0, 0.5);
  } else if (spread) {
    variability.spread = spread->number(0, 0.5);
  }
  constexpr auto samples = std::to_array<std::string_view>({"gpus", "runs"});
  const auto sample = field.find("sample");
  for (const auto& [name, profile] : by_class_name(field.object_at("profiles"))) {
    variability.profiles[name] = read_profile(profile, samples.at(sample ? sample->position_in(samples) : 0));
  }
}

template <class Value>
Json by_class(const std::map<std::string, Value>& values) {
  Json json = Json::object();
  for (const auto& [job_class, value] : values) json.set(job_class, value);
  return json;
}

}  // namespace

Variability read_variability(const Field& field, int gpu_count) {
  field.allow({"spread", "file", "slowdowns", "profiles", "sample", "drift"});
  const std::array given{field.has("spread"), field.has("file"), field.has("slowdowns"), field.has("profiles")};
  if (std::ranges::count(given, true) > 1)
    field.fail(R"(give only one of "spread", "file", "slowdowns" and "profiles")");
  Variability variability;
  read_draws(field, variability);
  if (const auto file = field.find("file")) variability.slowdowns = read_file(*file, gpu_count);
  if (const auto lists = field.find("slowdowns")) variability.slowdowns = read_lists(*lists, gpu_count);
  if (const auto drift = field.find("drift")) {
    drift->allow({"spread", "time"});
    variability.drift = (*drift)["spread"].number(0, 0.5);
    drift->read("time", variability.drift_time);
    if (variability.drift_time < Seconds(60)) drift->fail_at("time", "a drift takes a minute or more; check the unit");
  }
  return variability;
}

Json write_variability(const Variability& variability) {
  Json json = Json::object();
  if (!variability.slowdowns.empty()) {
    json.set("slowdowns", by_class(variability.slowdowns));
  } else if (!variability.profiles.empty()) {
    json.set("profiles", by_class(variability.profiles));
  } else {
    json.set("spread", variability.spreads.empty() ? Json(variability.spread) : by_class(variability.spreads));
  }
  if (variability.drift > 0) {
    json.set("drift", Json::object({{"spread", variability.drift}, {"time", exact_text(variability.drift_time)}}));
  }
  return json;
}

}  // namespace gputwin::inline hardware
