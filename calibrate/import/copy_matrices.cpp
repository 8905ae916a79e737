// Reads nvbandwidth and CUDA's p2pBandwidthLatencyTest, which both print a title and then a matrix of devices.

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

struct Cell {
  std::array<int, 2> place{};
  double value = 0;
};

void read_row(const ToolOutput& output, std::size_t line, int row, std::vector<Cell>& cells) {
  const Words words = split(output.lines()[line]);
  for (int column = 0; column + 1 < std::ssize(words); ++column) {
    const std::string_view word = words[column + 1];
    if (word != "N/A" && !parse_number(word)) output.fail(line, "write the numbers as the program prints them");
    if (const auto value = reading(word)) cells.push_back({{row, column}, *value});
  }
}

/// Gives the cells that hold a reading, in the first matrix after a title. Its header ends with the columns' numbers.
std::vector<Cell> matrix_after(const ToolOutput& output, std::size_t title) {
  const auto& lines = output.lines();
  std::vector<Cell> cells;
  std::size_t columns = 0;
  for (std::size_t at = title + 1; at < lines.size(); ++at) {
    const Words words = split(lines[at]);
    if (words.empty()) continue;
    const auto row = whole_number(words[0], limits::gpus_per_node);
    if (columns == 0) {
      if (words[0] == "Running" || words[0].starts_with("Waived")) break;
      if (whole_number(words.back(), limits::gpus_per_node)) columns = words.size() - (row ? 0 : 1);
      continue;
    }
    if (!row) break;
    if (words.size() != columns + 1) output.fail(at, "this row does not match its header; save the whole output");
    read_row(output, at, *row, cells);
  }
  return cells;
}

std::vector<Cell> matrix_titled(const ToolOutput& output, const Words& titles) {
  const auto& lines = output.lines();
  for (const std::string_view title : titles) {
    const auto found = std::ranges::find_if(lines, [&](std::string_view line) { return line.starts_with(title); });
    if (found == lines.end()) continue;
    if (std::vector<Cell> cells = matrix_after(output, found - lines.begin()); !cells.empty()) return cells;
  }
  return {};
}

NodeFacts& node_with(int gpu, Findings& findings) {
  NodeFacts& node = findings.nodes.front();
  node.gpus.resize(std::max<std::size_t>(node.gpus.size(), gpu + 1));
  return node;
}

/// A file of several runs lists its devices once for each.
void add_device(std::string_view number, std::string_view name, Findings& findings) {
  if (const auto gpu = whole_number(number, limits::gpus_per_node - 1))
    node_with(*gpu, findings).gpus[*gpu].name = name;
}

void add_matrix(const ToolOutput& output, const Words& titles, MeasurementKind kind, Findings& findings) {
  Measurement matrix{.kind = kind};
  for (const auto& [place, value] : matrix_titled(output, titles)) {
    const bool with_host = kind == MeasurementKind::pinned_copy;
    node_with(std::min(std::max(place[1], with_host ? 0 : place[0]), limits::gpus_per_node - 1), findings);
    if (!with_host && place[0] == place[1]) continue;
    Sample& sample = matrix.samples.emplace_back();
    if (!with_host) sample.between = place;
    if (kind == MeasurementKind::peer_latency) {
      sample.time = microseconds(value);
    } else {
      sample.rate = gigabytes_per_second(value);
    }
  }
  if (!matrix.samples.empty()) findings.measurements.push_back(std::move(matrix));
}

Findings finished(const ToolOutput& output, Findings findings) {
  if (findings.measurements.empty())
    throw FailedRun(output.message("it has no one-way copy between a GPU and a host or a peer; run those tests"));
  for (Measurement& matrix : findings.measurements) {
    for (const CardFacts& gpu : findings.nodes.front().gpus) {
      if (!gpu.name.empty() && std::ranges::count(matrix.gpus, gpu.name) == 0) matrix.gpus.push_back(gpu.name);
    }
  }
  return findings;
}

}  // namespace

bool is_nvbandwidth(const ToolOutput& output) {
  return contains(output.text(), "nvbandwidth Version") || contains(output.text(), "GPU(column) bandwidth");
}

Findings read_nvbandwidth(const ToolOutput& output) {
  Findings findings{.kind = "nvbandwidth log", .nodes = {{.may_have_more_gpus = true}}};
  for (const std::string_view line : output.lines()) {
    if (line.starts_with("Device ")) add_device(between(line, " ", ":"), between(line, ": ", " ("), findings);
  }
  // An excerpt may start at the line that describes its matrix.
  add_matrix(output, {"Running host_to_device_memcpy_ce", "memcpy CE CPU(row) -> GPU(column) bandwidth"},
             MeasurementKind::pinned_copy, findings);
  add_matrix(output,
             {"Running device_to_device_memcpy_write_ce", "Running device_to_device_memcpy_read_ce",
              "memcpy CE GPU(row) <- GPU(column) bandwidth", "memcpy CE GPU(row) -> GPU(column) bandwidth"},
             MeasurementKind::peer_copy, findings);
  return finished(output, std::move(findings));
}

bool is_peer_test(const ToolOutput& output) {
  return contains(output.text(), "P2P=Enabled") || contains(output.text(), "[P2P (Peer-to-Peer)");
}

Findings read_peer_test(const ToolOutput& output) {
  Findings findings{.kind = "p2pBandwidthLatencyTest log", .nodes = {{.may_have_more_gpus = true}}};
  std::optional<bool>& peer_to_peer = findings.nodes.front().peer_to_peer;
  for (const std::string_view line : output.lines()) {
    if (line.starts_with("Device: ")) add_device(between(line, ": ", ","), between(line, ", ", ", pciBusID"), findings);
    if (contains(line, "Access Peer Device")) peer_to_peer = peer_to_peer.value_or(true) && !contains(line, "CANNOT");
  }
  add_matrix(output, {"Unidirectional P2P=Enabled Bandwidth"}, MeasurementKind::peer_copy, findings);
  add_matrix(output, {"P2P=Enabled Latency"}, MeasurementKind::peer_latency, findings);
  return finished(output, std::move(findings));
}

}  // namespace gputwin::calibrate
