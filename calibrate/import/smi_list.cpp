// The output of `nvidia-smi -L`, and of `nvidia-smi nvlink -s`, which adds lines under each GPU.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "calibrate/import/readers.hpp"

namespace gputwin {
namespace {

bool lists_gpu(std::string_view line) {
  return line.starts_with("GPU ") && contains(line, ": ") && contains(line, "(UUID:");
}

struct Listed {
  std::string name;
  std::vector<std::string_view> slices;
  int links = 0;
};

}  // namespace

bool is_smi_list(const ToolOutput& output) { return std::ranges::any_of(output.lines(), lists_gpu); }

Findings read_smi_list(const ToolOutput& output) {
  std::vector<Listed> gpus;
  for (std::size_t at = 0; at < output.lines().size(); ++at) {
    const std::string_view line = output.lines()[at];
    const Words words = split(line);
    if (lists_gpu(line)) {
      if (words[1] == "0:" && !gpus.empty()) output.fail(at, "a second node starts here; keep a file for each node");
      gpus.push_back({.name = std::string(between(line, ": ", "(UUID:"))});
    } else if (!gpus.empty() && words.size() > 1) {
      if (words[0] == "MIG") gpus.back().slices.push_back(words[1]);
      if (words[0] == "Link" && words.back() == "GB/s") ++gpus.back().links;
    }
  }
  Findings findings{.kind = "nvidia-smi GPU list", .nodes = {{}}};
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const Listed& gpu = gpus[index];
    findings.nodes[0].gpus.push_back(gpu.name);
    if (gpu.links > 0) findings.notes.push_back(fmt::format("GPU {} has {} active NVLinks", index, gpu.links));
    if (gpu.slices.empty()) continue;
    findings.notes.push_back(fmt::format("GPU {} has the MIG slices {}; the cluster describes it whole", index,
                                         fmt::join(gpu.slices, ", ")));
  }
  return findings;
}

}  // namespace gputwin
