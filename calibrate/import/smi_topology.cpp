// Reads the matrices of `nvidia-smi topo -m` and `nvidia-smi topo -p2p`.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>

#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

bool is_gpu(std::string_view word) { return word.starts_with("GPU") && whole_number(word.substr(3), limits::gpus); }

bool is_header(std::string_view line) {
  const Words words = split(line);
  return words.size() > 1 && words[0] == "GPU0" && words[1] != "X" &&
         (is_gpu(words[1]) || contains(line, "Affinity") || words[1].starts_with("NIC"));
}

bool is_path(std::string_view cell) {
  return cell == "X" || cell.starts_with("NV") || cell == "PIX" || cell == "PXB" || cell == "PHB" || cell == "NODE" ||
         cell == "SYS" || cell == "SOC" || cell == "C2C";
}

bool is_refusal(std::string_view cell) { return cell == "CNS" || cell == "GNS" || cell == "TNS" || cell == "DR"; }

bool is_status(std::string_view cell) {
  return cell == "X" || cell == "OK" || cell == "NS" || cell == "U" || is_refusal(cell);
}

/// The two kinds of matrix have one header, and only their cells tell them apart.
std::optional<std::size_t> header_of(const ToolOutput& output, bool of_statuses) {
  const auto& lines = output.lines();
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (!is_header(lines[at])) continue;
    std::size_t next = at + 1;
    while (next < lines.size() && lines[next].empty()) ++next;
    const Words row = next < lines.size() ? split(lines[next]) : Words();
    if ((row.size() > 2 && is_status(row[2])) == of_statuses) return at;
  }
  return std::nullopt;
}

bool behind_a_switch(std::string_view cell) { return cell == "PIX" || cell == "PXB"; }

/// It has a row for each GPU, with a cell for each GPU and then for each NIC.
using Matrix = std::vector<Words>;

Matrix read_matrix(const ToolOutput& output, bool of_statuses) {
  const auto& lines = output.lines();
  const std::size_t header = header_of(output, of_statuses).value_or(0);
  const Words titles = split(lines[header]);
  const auto gpus = static_cast<std::size_t>(std::ranges::find_if_not(titles, is_gpu) - titles.begin());
  if (gpus > limits::gpus_per_node) output.fail(header, "a node has fewer GPUs; give the output of one node");
  const auto ends_links = [](std::string_view title) { return title == "CPU" || title == "NUMA"; };
  const auto columns = static_cast<std::size_t>(std::ranges::find_if(titles, ends_links) - titles.begin());
  Matrix matrix;
  for (std::size_t line = header + 1; line < lines.size() && matrix.size() < gpus; ++line) {
    Words cells = split(lines[line]);
    if (cells.empty() || !is_gpu(cells[0])) continue;
    cells.erase(cells.begin());
    cells.erase(std::ranges::find_if_not(cells, of_statuses ? is_status : is_path), cells.end());
    if (cells.size() != columns) {
      output.fail(line, fmt::format("this row has {} of the {} links; save the output without wrapping its lines",
                                    cells.size(), columns));
    }
    matrix.push_back(cells);
  }
  if (matrix.size() < gpus) output.fail(header, "the rows of some GPUs are missing; save the whole output");
  return matrix;
}

std::vector<std::vector<int>> nvlinks_in(const Matrix& matrix) {
  constexpr int most_links = 64;
  std::vector<std::vector<int>> links;
  for (const Words& row : matrix) {
    std::vector<int>& own = links.emplace_back(matrix.size());
    for (std::size_t other = 0; other < matrix.size(); ++other) {
      if (row[other].starts_with("NV")) own[other] = whole_number(row[other].substr(2), most_links).value_or(1);
    }
  }
  return links;
}

/// NVLink hides the PCIe path between two GPUs, but those behind one switch share their NICs.
std::optional<int> gpus_per_host_link(const Matrix& matrix, Interconnect interconnect) {
  const auto count_behind = [&](std::size_t column) {
    return static_cast<int>(
        std::ranges::count_if(matrix, [&](const Words& row) { return behind_a_switch(row[column]); }));
  };
  int most = 0;
  for (std::size_t column = 0; column < matrix[0].size(); ++column) {
    const bool of_gpu = column < matrix.size();
    if (!of_gpu || interconnect == Interconnect::pcie) most = std::max(most, count_behind(column) + (of_gpu ? 1 : 0));
  }
  return most > 0 ? std::optional(most) : std::nullopt;
}

/// Where some NICs share a switch with GPUs, the others are for storage or management.
int nics_of(const Matrix& matrix) {
  int near = 0;
  for (std::size_t nic = matrix.size(); nic < matrix[0].size(); ++nic) {
    near += std::ranges::any_of(matrix, [&](const Words& row) { return behind_a_switch(row[nic]); }) ? 1 : 0;
  }
  return near > 0 ? near : static_cast<int>(matrix[0].size() - matrix.size());
}

bool has_islands(const std::vector<std::vector<int>>& links) {
  std::vector<std::size_t> reached{0};
  std::vector<bool> seen(links.size());
  seen[0] = true;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (std::size_t other = 0; other < links.size(); ++other) {
      if (seen[other] || links[reached[next]][other] == 0) continue;
      seen[other] = true;
      reached.push_back(other);
    }
  }
  return reached.size() < links.size();
}

}  // namespace

bool is_smi_topology(const ToolOutput& output) { return header_of(output, false).has_value(); }

Findings read_smi_topology(const ToolOutput& output) {
  const Matrix matrix = read_matrix(output, false);
  NodeFacts node{.gpus = std::vector<CardFacts>(matrix.size())};
  if (matrix.size() > 1) {
    read_nvlinks(nvlinks_in(matrix), node);
    node.gpus_per_host_link = gpus_per_host_link(matrix, node.interconnect.value_or(Interconnect::pcie));
  }
  if (const int ports = nics_of(matrix); ports > 0) node.nic_ports = ports;
  return {.kind = "nvidia-smi topo -m", .nodes = {node}};
}

bool is_smi_peer_status(const ToolOutput& output) { return header_of(output, true).has_value(); }

Findings read_smi_peer_status(const ToolOutput& output) {
  const Matrix matrix = read_matrix(output, true);
  NodeFacts node{.gpus = std::vector<CardFacts>(matrix.size())};
  const auto has = [&](auto is_cell) {
    return std::ranges::any_of(matrix, [&](const Words& row) { return std::ranges::any_of(row, is_cell); });
  };
  // The matrix does not say what it was asked, and NS may only mean that a pair has no NVLink or no atomics.
  const bool unclear = has([](std::string_view cell) { return cell == "NS" || cell == "U"; });
  if (has(is_refusal) || !unclear) node.peer_to_peer = !has(is_refusal);
  Findings findings{.kind = "nvidia-smi topo -p2p", .nodes = {node}};
  if (!node.peer_to_peer) findings.notes.emplace_back("NS and U do not show whether peers can copy to each other");
  return findings;
}

void read_nvlinks(const std::vector<std::vector<int>>& links, NodeFacts& node) {
  std::set<int> widths;
  std::set<int> peers;
  std::set<int> totals;
  for (const std::vector<int>& row : links) {
    widths.insert(row.begin(), row.end());
    peers.insert(static_cast<int>(std::ranges::count_if(row, [](int width) { return width > 0; })));
    totals.insert(std::accumulate(row.begin(), row.end(), 0));
  }
  widths.erase(0);
  if (*peers.begin() == 0) {
    node.interconnect = Interconnect::pcie;
    if (widths.empty()) return;
    node.assumed.push_back(
        {"only some GPUs have NVLink, so all are taken to use PCIe; describe those that have it as "
         R"(nodes of their own, with an "interconnect")",
         "interconnect"});
    return;
  }
  // Through a switch each pair shows all of a GPU's links, which then add up to more than any GPU has.
  constexpr int most_links = 18;
  const bool all_alike = widths.size() == 1 && *peers.begin() + 1 == std::ssize(links);
  // A board with direct links has four GPUs, even if a job sees only three.
  const bool switched = all_alike && *widths.begin() * std::max(*peers.begin(), 3) > most_links;
  node.nvlinks = switched ? *widths.begin() : *totals.begin();
  node.interconnect = switched ? Interconnect::nvswitch : Interconnect::nvlink;
  if (*peers.rbegin() == 1) {
    node.interconnect = Interconnect::nvlink_pairs;
  } else if (has_islands(links)) {
    node.assumed.push_back(
        {"NVLink joins the GPUs in separate sets, and is taken to join them all; describe each set "
         R"(as a node, with its own "gpus")",
         "gpus"});
  }
}

}  // namespace gputwin::calibrate
