#include <algorithm>
#include <numeric>
#include <set>

#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

/// Tells whether some GPU reaches another only over PCIe, even by way of a third.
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
