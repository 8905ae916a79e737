// Reads each GPU's figures and power from the two monitors: the DCGM exporter and the queries of nvidia-smi.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "base/io/time_text.hpp"
#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

/// Sorts a monitor's readings of power into idle and busy ones, and drops those in between.
class PowerSamples {
 public:
  struct Device {
    std::string host;
    int index = 0;
    std::string gpu;

    auto operator<=>(const Device&) const = default;
  };

  /// `activity` is the share of the time in which kernels ran.
  void add(const Device& device, Watts power, double activity) {
    constexpr double idle = 0.01;
    constexpr double busy = 0.9;
    if (!power.positive() || (activity > idle && activity < busy)) return;
    const auto kind = activity >= busy ? MeasurementKind::busy_power : MeasurementKind::idle_power;
    samples_[{device, kind}].push_back({.power = power});
  }

  [[nodiscard]] std::vector<Measurement> measurements() const {
    std::vector<Measurement> all;
    for (const auto& [key, samples] : samples_) {
      const auto& [device, kind] = key;
      Measurement& taken = all.emplace_back(Measurement{.kind = kind, .device = device.index, .samples = samples});
      if (!device.host.empty()) taken.hosts = {device.host};
      if (!device.gpu.empty()) taken.gpus = {device.gpu};
    }
    return all;
  }

 private:
  std::map<std::pair<Device, MeasurementKind>, std::vector<Sample>> samples_;
};

// The DCGM exporter writes Prometheus's text format, and a file may hold several scrapes.

bool is_series(std::string_view line) { return line.starts_with("DCGM_FI_") && contains(line, "{"); }

std::string label(std::string_view line, std::string_view name) {
  for (const std::string_view before : {"{", ",", " "}) {
    const std::string_view value = between(line, fmt::format("{}{}=\"", before, name), "\"");
    if (!value.empty()) return std::string(value);
  }
  return "";
}

struct Gpu {
  std::string name;
  std::map<std::string_view, std::vector<double>> series;
  std::vector<std::string> slices;

  [[nodiscard]] const std::vector<double>& values(std::string_view metric) const {
    static const std::vector<double> absent;
    const auto found = series.find(metric);
    return found == series.end() ? absent : found->second;
  }
};

using GpusByHost = std::map<std::string, std::map<int, Gpu>>;

void read_series(const ToolOutput& output, std::size_t at, GpusByHost& hosts) {
  // DCGM marks a missing value with a number near the top of its type.
  constexpr double blank = 1e14;
  const std::string_view line = output.lines()[at];
  const std::size_t end = line.rfind('}');
  const Words rest = end == std::string_view::npos ? Words() : split(line.substr(end + 1));
  if (rest.empty()) output.fail(at, "this series is cut short; save the whole scrape");
  const auto index = whole_number(label(line, "gpu"), limits::gpus_per_node - 1);
  if (!index) return;
  const std::string host = label(line, "Hostname");
  Gpu& gpu = hosts[host.empty() ? label(line, "hostname") : host][*index];
  if (gpu.name.empty()) gpu.name = label(line, "modelName");
  if (const std::string slice = label(line, "GPU_I_PROFILE"); !slice.empty()) {
    if (std::ranges::count(gpu.slices, slice) == 0) gpu.slices.push_back(slice);
  } else {
    const bool absent = rest[0] == "NaN" || rest[0].ends_with("Inf");
    if (!absent && !parse_number(rest[0])) output.fail(at, "write the value as the exporter prints it, like 320.5");
    const double value = parse_number(rest[0]).value_or(blank);
    gpu.series[line.substr(0, line.find('{'))].push_back(value < blank ? value : -1);
  }
}

void add_power(const PowerSamples::Device& device, const Gpu& gpu, PowerSamples& power) {
  const auto& draws = gpu.values("DCGM_FI_DEV_POWER_USAGE");
  const auto& shares = gpu.values("DCGM_FI_PROF_GR_ENGINE_ACTIVE");
  const auto& percents = gpu.values("DCGM_FI_DEV_GPU_UTIL");
  for (std::size_t scrape = 0; scrape < draws.size(); ++scrape) {
    double activity = scrape < percents.size() ? percents[scrape] / 100 : -1;
    if (scrape < shares.size() && shares[scrape] >= 0) activity = shares[scrape];
    if (activity >= 0) power.add(device, Watts(draws[scrape]), activity);
  }
}

void read_figures(const Gpu& gpu, CardFacts& card) {
  const auto last = [&](std::string_view metric) {
    return gpu.values(metric).empty() ? 0 : std::max(0.0, gpu.values(metric).back());
  };
  if (last("DCGM_FI_DEV_FB_FREE") > 0) {
    card.memory =
        mebibytes(last("DCGM_FI_DEV_FB_FREE") + last("DCGM_FI_DEV_FB_USED") + last("DCGM_FI_DEV_FB_RESERVED"));
  }
  if (const double limit = last("DCGM_FI_DEV_POWER_MGMT_LIMIT"); limit > 0) card.power_limit = Watts(limit);
}

// `nvidia-smi --query-gpu=... --format=csv` writes a table, once or in a loop.

/// This maps the name of a query to the table's column, whatever unit the header adds.
using Queries = std::map<std::string, std::string>;

Queries queries_of(const Table& table, const ToolOutput& output) {
  Queries queries;
  for (const std::string& column : table.columns()) {
    if (queries.emplace(column.substr(0, column.find("_[")), column).second) continue;
    output.fail(fmt::format("the column \"{}\" is given twice; keep one", printable(table.title(column))));
  }
  return queries;
}

class Row {
 public:
  Row(const Table& table, const Queries& queries, std::size_t row) : table_(table), queries_(queries), row_(row) {}

  /// An absent column and a value such as [N/A] read as empty.
  [[nodiscard]] std::string text(const std::string& query) const {
    const auto column = queries_.find(query);
    const std::string_view cell = column == queries_.end() ? "" : table_.text(row_, column->second);
    return std::string(cell.starts_with('[') || cell == "N/A" ? "" : cell);
  }

  [[nodiscard]] std::optional<double> number(const std::string& query, std::string_view unit = "") const {
    constexpr double largest = 1e8;
    if (text(query).empty()) return std::nullopt;
    return table_.number(row_, queries_.at(query), 0, largest, unit);
  }

 private:
  const Table& table_;
  const Queries& queries_;
  std::size_t row_;
};

void read_figures(const Row& row, CardFacts& card) {
  if (const double size = row.number("memory.total", "MiB").value_or(0); size > 0) card.memory = mebibytes(size);
  if (const auto capability = row.number("compute_cap")) card.compute_capability = capability;
  if (const double power = row.number("power.default_limit", "W").value_or(0); power > 0) card.tdp = Watts(power);
  if (const double power = row.number("power.limit", "W").value_or(0); power > 0) card.power_limit = Watts(power);
  // An idle GPU drops to a slower generation, so only the highest counts.
  const double generation = row.number("pcie.link.gen.max").value_or(0);
  const double lanes = row.number("pcie.link.width.current").value_or(row.number("pcie.link.width.max").value_or(0));
  if (generation >= 1 && generation <= 8 && lanes >= 1) {
    card.pcie_bandwidth = pcie_rate(generation < 3 ? 2.5 * generation : std::exp2(generation), static_cast<int>(lanes));
  }
}

/// A query of some GPUs, as with -i, may still show that the node has more.
void read_extent(const Row& row, NodeFacts& node, std::size_t& least_gpus) {
  if (const std::string uuid = row.text("uuid"); !uuid.empty()) node.uuids.insert(uuid);
  const int last = whole_number(row.text("index"), limits::gpus_per_node - 1).value_or(0);
  const int count = whole_number(row.text("count"), limits::gpus_per_node).value_or(0);
  least_gpus = std::max({least_gpus, static_cast<std::size_t>(last) + 1, static_cast<std::size_t>(count)});
}

/// Without an index, the next turn of a loop would pass for more GPUs.
void refuse_later_sample(const Table& table, std::size_t row, std::size_t first_row) {
  constexpr Seconds one_query(0.9);
  const auto first = parse_timestamp(table.text(first_row, "timestamp"));
  const auto own = parse_timestamp(table.text(row, "timestamp"));
  if (first && own && *own - *first > one_query)
    table.fail(row, "timestamp", "this may be a GPU above at a later time; query the index too");
}

}  // namespace

bool is_dcgm_metrics(const ToolOutput& output) { return std::ranges::any_of(output.lines(), is_series); }

Findings read_dcgm_metrics(const ToolOutput& output) {
  GpusByHost hosts;
  for (std::size_t at = 0; at < output.lines().size(); ++at) {
    if (is_series(output.lines()[at])) read_series(output, at, hosts);
  }
  if (hosts.empty()) output.fail(R"(no series has a "gpu" label; scrape the exporter's metrics of GPUs)");
  Findings findings{.kind = "DCGM metrics"};
  PowerSamples power;
  std::size_t slots = 0;
  for (const auto& [host, gpus] : hosts) {
    slots += gpus.rbegin()->first + 1;
    if (slots > limits::gpus) output.fail(fmt::format("a cluster may have {} GPUs; scrape fewer", limits::gpus));
    NodeFacts node{.gpus = std::vector<CardFacts>(gpus.rbegin()->first + 1)};
    // An excerpt may skip some GPUs, which are then taken to be like the first that it shows.
    node.may_have_more_gpus = gpus.size() < node.gpus.size();
    if (!host.empty()) node.hosts = {host};
    for (const auto& [index, gpu] : gpus) {
      node.gpus[index] = {.name = gpu.name};
      read_figures(gpu, node.gpus[index]);
      add_power({host, index, gpu.name}, gpu, power);
      if (gpu.slices.empty()) continue;
      findings.notes.push_back(fmt::format("GPU {} has MIG slices of {}", index, fmt::join(gpu.slices, ", ")));
      node.assumed = {whole_cards()};
    }
    for (int index = 0; index < std::ssize(node.gpus); ++index) {
      if (!gpus.contains(index)) node.gpus[index] = node.gpus[gpus.begin()->first];
    }
    findings.nodes.push_back(std::move(node));
  }
  findings.measurements = power.measurements();
  return findings;
}

bool is_smi_query(const ToolOutput& output) {
  return std::ranges::any_of(output.lines(), [](std::string_view line) {
    const std::string lower = lower_case(line);
    const Words cells = split(lower, ",;\t|\" ");
    const auto is_query = [](std::string_view cell) {
      return cell.starts_with("memory.") || cell.starts_with("power.") || cell.starts_with("pci") || cell == "uuid" ||
             cell.starts_with("utilization.") || cell.starts_with("clocks.") || cell == "index" ||
             cell == "driver_version";
    };
    return std::ranges::count(cells, "name") > 0 && (cells.size() == 1 || std::ranges::any_of(cells, is_query));
  });
}

Findings read_smi_query(const ToolOutput& output) {
  const Table table(output.text(), output.origin(), {"name"});
  const Queries queries = queries_of(table, output);
  std::map<std::string, NodeFacts> by_host;
  std::map<std::pair<std::string, std::string>, int> slots;
  // This has each host's first row that does not say which GPU it is of.
  std::map<std::string, std::size_t> first_rows;
  std::map<std::string, std::size_t> least_gpus;
  PowerSamples power;
  for (std::size_t index = 0; index < table.rows(); ++index) {
    const Row row(table, queries, index);
    const std::string name = row.text("name");
    if (lower_case(name) == "name") continue;
    if (name.empty()) table.fail(index, "name", "the GPU has no name; query it again");
    const std::string host = row.text("hostname");
    NodeFacts& node = by_host[host];
    std::string identity = row.text("index") + row.text("pci.bus_id") + row.text("uuid");
    if (identity.empty()) {
      refuse_later_sample(table, index, first_rows.try_emplace(host, index).first->second);
      identity = std::to_string(index);
    }
    const auto [slot, is_new] = slots.try_emplace({host, identity}, node.gpus.size());
    if (is_new) node.gpus.push_back({.name = name});
    if (node.gpus.size() > limits::gpus_per_node)
      table.fail(index, "name", "too many GPUs for a node; query their index too");
    read_figures(row, node.gpus[slot->second]);
    read_extent(row, node, least_gpus[host]);
    const auto draw = row.number("power.draw", "W");
    const auto busy = row.number("utilization.gpu", "%");
    if (draw && busy) power.add({host, slot->second, name}, Watts(*draw), *busy / 100);
  }
  if (by_host.empty()) output.fail("there is a header and no GPU; save the whole output of nvidia-smi");
  Findings findings{.kind = "nvidia-smi query", .measurements = power.measurements()};
  const bool may_be_loop = queries.contains("utilization.gpu") || queries.contains("power.draw");
  for (auto& [host, node] : by_host) {
    if (may_be_loop && first_rows.contains(host) && node.gpus.size() > 1)
      node.assumed.push_back({"each row of the query is taken to be another GPU; query the index too", "gpus"});
    if (node.gpus.size() < least_gpus[host]) {
      node.may_have_more_gpus = !queries.contains("count");
      node.gpus.resize(least_gpus[host], node.gpus.back());
    }
    if (!host.empty()) node.hosts = {host};
    findings.nodes.push_back(std::move(node));
  }
  return findings;
}

}  // namespace gputwin::calibrate
