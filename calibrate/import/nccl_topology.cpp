// Reads what NCCL writes to NCCL_TOPO_DUMP_FILE, or a cloud's hints for NCCL_TOPO_FILE.

#include <fmt/format.h>
#include <pugixml.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

/// The keys are PCI device numbers.
constexpr auto known_gpus = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"0x1db1", "V100-SXM2-16GB"},
    {"0x1db5", "V100-SXM2-32GB"},
    {"0x1db4", "V100-PCIe-16GB"},
    {"0x1db6", "V100-PCIe-32GB"},
    {"0x1eb8", "T4"},
    {"0x20b0", "A100-SXM4-40GB"},
    {"0x20b2", "A100-SXM4-80GB"},
    {"0x20b5", "A100-PCIe-80GB"},
    {"0x20f1", "A100-PCIe-40GB"},
    {"0x2330", "H100-SXM5-80GB"},
    {"0x2331", "H100-PCIe-80GB"},
    {"0x2335", "H200-SXM5-141GB"},
    {"0x2901", "B200"},
});

std::string_view attribute(const pugi::xml_node& node, const char* name) { return node.attribute(name).value(); }

class TopologyWalker : public pugi::xml_tree_walker {
 public:
  bool for_each(pugi::xml_node& element) override {
    if (depth() > limits::nesting) return false;
    const std::string_view name = element.name();
    if (name == "net") add_port(element);
    if (name == "nvlink") add_link(element);
    if (name != "pci") return true;
    const std::string_view kind = attribute(element, "class");
    if (kind.starts_with("0x03") || !element.child("gpu").empty()) add_gpu(element);
    if (kind.starts_with("0x02")) ++cards_;
    if (kind.starts_with("0x02") && attribute(element, "vendor") == "0x1d0f") network_ = NetworkKind::efa;
    if (kind.starts_with("0x0207")) network_ = NetworkKind::infiniband;
    if (kind.empty()) ++unclassed_;
    return true;
  }

  Findings conclude(const ToolOutput& output) {
    if (node_.gpus.empty()) {
      output.fail(fmt::format("it {}; have NCCL write the whole topology with NCCL_TOPO_DUMP_FILE",
                              unclassed_ > 0 ? "lists PCI addresses and does not say which are GPUs" : "lists no GPU"));
    }
    if (node_.gpus.size() > limits::gpus_per_node) output.fail("it lists too many GPUs; keep a file for each node");
    for (const auto& [bridge, gpus] : gpus_by_switch_)
      node_.gpus_per_host_link = std::max(gpus, node_.gpus_per_host_link.value_or(1));
    const int nics = ports_.empty() ? cards_ : ports_.rbegin()->second;
    // A cloud's hints list its fabric's cards, and a dump lists the ports that NCCL took.
    if (nics > 0) node_.nics = std::min(nics, limits::gpus_per_node);
    if (!ports_.empty()) node_.nic_bandwidth = Bandwidth(ports_.rbegin()->first * 1e6 / 8);
    if (!peers_.empty() && !node_.interconnect) {
      const bool paired = std::ranges::all_of(peers_, [](const auto& gpu) { return gpu.second.size() == 1; });
      node_.interconnect = paired ? Interconnect::nvlink_pairs : Interconnect::nvlink;
    }
    for (const auto& [gpu, links] : links_) {
      if (links > 0) node_.nvlinks = std::max(links, node_.nvlinks.value_or(0));
    }
    // Only a dump has <gpu> elements, and it lists every NVLink in them.
    if (links_.size() > 1 && !node_.interconnect && !node_.nvlinks) node_.interconnect = Interconnect::pcie;
    return {.kind = "NCCL topology", .nodes = {node_}, .network = network_};
  }

 private:
  void add_gpu(const pugi::xml_node& pci) {
    const auto* const known =
        std::ranges::find(known_gpus, attribute(pci, "device"), [](const auto& gpu) { return gpu.first; });
    CardFacts& card = node_.gpus.emplace_back();
    if (known != known_gpus.end()) card.name = known->second;
    if (!pci.child("gpu").empty()) links_.try_emplace(pci.child("gpu"), 0);
    if (const auto version = reading(attribute(pci.child("gpu"), "sm"))) card.compute_capability = *version / 10;
    const Words speed = split(attribute(pci, "link_speed"));
    const auto rate = speed.empty() ? std::nullopt : reading(speed[0]);
    const int lanes = whole_number(attribute(pci, "link_width"), 64).value_or(0);
    if (rate && lanes > 0) card.pcie_bandwidth = pcie_rate(*rate, lanes);
    pugi::xml_node top = pci;
    while (std::string_view(top.parent().name()) == "pci") top = top.parent();
    ++gpus_by_switch_[top];
  }

  void add_port(const pugi::xml_node& net) {
    if (const auto megabits = reading(attribute(net, "speed"))) ++ports_[*megabits];
  }

  void add_link(const pugi::xml_node& link) {
    constexpr int most_links = 64;
    int& links = links_[link.parent()];
    links = std::min(most_links, links + whole_number(attribute(link, "count"), most_links).value_or(0));
    if (attribute(link, "tclass").starts_with("0x0680")) node_.interconnect = Interconnect::nvswitch;
    if (attribute(link, "tclass").starts_with("0x03")) peers_[link.parent()].insert(attribute(link, "target"));
  }

  NodeFacts node_;
  std::optional<NetworkKind> network_;
  int cards_ = 0;
  int unclassed_ = 0;
  /// This counts the ports of each speed. Only the fastest carry collectives.
  std::map<double, int> ports_;
  std::map<pugi::xml_node, int> gpus_by_switch_;
  std::map<pugi::xml_node, int> links_;
  std::map<pugi::xml_node, std::set<std::string_view>> peers_;
};

}  // namespace

bool is_nccl_topology(const ToolOutput& output) {
  return contains(output.text(), "<system version") || contains(output.text(), "<graphs version");
}

Findings read_nccl_topology(const ToolOutput& output) {
  const std::string_view text = output.text();
  pugi::xml_document document;
  if (const auto parsed = document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
      !parsed) {
    const auto line = static_cast<std::size_t>(std::ranges::count(text.substr(0, parsed.offset), '\n'));
    output.fail(std::min(line, output.lines().size() - 1),
                fmt::format("{}; mend the XML there", lower_case(parsed.description())));
  }
  if (!document.child("graphs").empty()) {
    output.fail(
        "this is an NCCL graph file, which holds rings and not hardware; give the file that NCCL_TOPO_DUMP_FILE names");
  }
  TopologyWalker walker;
  if (!document.traverse(walker)) {
    output.fail(fmt::format("nested more than {} levels deep; give the file that NCCL wrote", limits::nesting));
  }
  return walker.conclude(output);
}

}  // namespace gputwin::calibrate
