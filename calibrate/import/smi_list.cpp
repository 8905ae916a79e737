// Reads the output of `nvidia-smi -L`, and of `nvidia-smi nvlink -s`, which adds lines under each GPU.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "base/limits.hpp"
#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

/// pdsh and clush put the host's name before each line.
struct HostLine {
  std::string_view host;
  std::string_view text;

  explicit HostLine(std::string_view line) : text(line) {
    const std::size_t end = line.find_first_of(" \t");
    if (end == std::string_view::npos || end < 2 || line[end - 1] != ':' || end > limits::host_name_bytes) return;
    host = line.substr(0, end - 1);
    text = trimmed(line.substr(end));
  }
};

/// People often cut the UUIDs off before they share a listing.
std::optional<int> gpu_listed_in(std::string_view line) {
  if (!line.starts_with("GPU ")) return std::nullopt;
  const std::string_view name = between(line, ": ", "(UUID");
  const bool branded = name.starts_with("NVIDIA ") || name.starts_with("Tesla ") || name.starts_with("GeForce ") ||
                       name.starts_with("Quadro ");
  const bool bare_name = branded && name.find_first_of(",:") == std::string_view::npos;
  if (!contains(line, "(UUID") && !bare_name) return std::nullopt;
  return whole_number(between(line, "GPU ", ":"), limits::gpus_per_node - 1);
}

/// The driver prints a link's rate with its coding, as 26.562 GB/s, where datasheets count 25 GB/s.
Bandwidth link_rate(double printed) {
  constexpr double step = 25;
  return gigabytes_per_second(printed < step ? printed : step * std::floor(printed / step));
}

struct Listed {
  std::string_view name;
  std::string_view uuid;
  std::vector<std::string_view> slices;
  /// The key is the link's number. An inactive link has no rate.
  std::map<std::string_view, Bandwidth> links;
};

using ListedGpus = std::map<int, Listed>;

class SmiListReader {
 public:
  explicit SmiListReader(const ToolOutput& output) : output_(output) {}

  Findings read() {
    for (std::size_t at = 0; at < output_.lines().size(); ++at) read_line(at);
    std::size_t slots = 0;
    for (const auto& [place, listing] : listings_) {
      slots += listing.rbegin()->first + 1;
      if (slots > limits::gpus) output_.fail(fmt::format("a cluster may have {} GPUs; list fewer", limits::gpus));
      add_node(place.first, listing);
    }
    return std::move(findings_);
  }

 private:
  void read_line(std::size_t at) {
    const auto [host, text] = HostLine(output_.lines()[at]);
    if (const auto index = gpu_listed_in(text)) {
      last_[host] = &gpu_at(at, host, *index, {between(text, ": ", "(UUID"), between(text, "(UUID:", ")")});
      return;
    }
    const Words words = split(text);
    if (words.size() < 3 || !last_.contains(host)) return;
    Listed& gpu = *last_[host];
    if (words[0] == "MIG") gpu.slices.push_back(words[1]);
    if (words[0] == "Link" && words.back() == "GB/s") gpu.links[words[1]] = link_rate(reading(words[2]).value_or(0));
    if (contains(text, "inactive") || contains(text, "inActive")) gpu.links.try_emplace(words[1]);
  }

  /// The lines of several nodes may be mixed, as srun prints them: each further GPU of one index is on a further node.
  Listed& gpu_at(std::size_t line, std::string_view host, int index, const Listed& gpu) {
    constexpr int most_unnamed_nodes = 1024;
    const auto [known, is_new] = node_of_.try_emplace({host, index, gpu.name, gpu.uuid}, 0);
    if (is_new && host.empty()) {
      known->second = nodes_with_index_[index];
      ++nodes_with_index_[index];
    }
    if (known->second >= most_unnamed_nodes) {
      output_.fail(line, fmt::format("a file may list {} nodes without their names; put the host and a colon before "
                                     "each line, as pdsh does",
                                     most_unnamed_nodes));
    }
    return listings_[{host, known->second}].try_emplace(index, gpu).first->second;
  }

  CardFacts card_of(int index, const Listed& gpu, NodeFacts& node) {
    CardFacts card{.name = std::string(gpu.name)};
    if (!gpu.uuid.empty()) node.uuids.emplace(gpu.uuid);
    for (const auto& [number, rate] : gpu.links) card.link_bandwidth = card.link_bandwidth.value_or(Bandwidth()) + rate;
    if (!gpu.links.empty()) findings_.kind = "nvidia-smi nvlink -s";
    if (!gpu.slices.empty()) {
      findings_.notes.push_back(fmt::format("GPU {} has the MIG slices {}", index, fmt::join(gpu.slices, ", ")));
      node.assumed = {whole_cards()};
    }
    return card;
  }

  /// An excerpt may skip some GPUs, which are then taken to be like the next that it shows.
  void add_node(std::string_view host, const ListedGpus& listing) {
    NodeFacts& node = findings_.nodes.emplace_back();
    if (!host.empty()) node.hosts.emplace_back(host);
    for (const auto& [index, gpu] : listing) node.gpus.resize(index + 1, card_of(index, gpu, node));
    node.may_have_more_gpus = listing.size() < node.gpus.size();
  }

  const ToolOutput& output_;
  Findings findings_{.kind = "nvidia-smi GPU list"};
  /// The key is the host, and a running number where the lines name none.
  std::map<std::pair<std::string_view, int>, ListedGpus> listings_;
  /// The key is a GPU's host, index, name and UUID.
  std::map<std::tuple<std::string_view, int, std::string_view, std::string_view>, int> node_of_;
  std::map<int, int> nodes_with_index_;
  /// A host's further lines are about this GPU.
  std::map<std::string_view, Listed*> last_;
};

}  // namespace

bool is_smi_list(const ToolOutput& output) {
  return std::ranges::any_of(output.lines(),
                             [](std::string_view line) { return gpu_listed_in(HostLine(line).text).has_value(); });
}

Findings read_smi_list(const ToolOutput& output) { return SmiListReader(output).read(); }

}  // namespace gputwin::calibrate
