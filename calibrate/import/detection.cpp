#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "calibrate/import/readers.hpp"

namespace gputwin::calibrate {
namespace {

struct Tool {
  bool (*printed)(const ToolOutput&);
  Findings (*read)(const ToolOutput&, const ImportHints&);
  /// Jobs print such a listing from every rank at once, so beside a benchmark it may be garbled.
  bool is_listing = false;
};

template <Findings (*Read)(const ToolOutput&)>
Findings without_hints(const ToolOutput& output, const ImportHints& /*hints*/) {
  return Read(output);
}

/// The output of these can stand in one file.
constexpr auto printing_tools = std::to_array<Tool>({{is_nccl_tests, read_nccl_tests},
                                                     {is_nvbandwidth, without_hints<read_nvbandwidth>},
                                                     {is_peer_test, without_hints<read_peer_test>},
                                                     {is_dcgm_metrics, without_hints<read_dcgm_metrics>},
                                                     {is_smi_topology, without_hints<read_smi_topology>, true},
                                                     {is_smi_peer_status, without_hints<read_smi_peer_status>, true},
                                                     {is_smi_list, without_hints<read_smi_list>, true}});

template <class T>
void append(std::vector<T>& more, std::vector<T>& all) {
  std::ranges::move(more, std::back_inserter(all));
}

void add_part(Findings part, Findings& all) {
  all.kind += (all.kind.empty() ? "" : ", ") + part.kind;
  if (!all.network) all.network = part.network;
  append(part.measurements, all.measurements);
  append(part.nodes, all.nodes);
  append(part.notes, all.notes);
  append(part.assumed, all.assumed);
}

Findings read_parts(const ToolOutput& output, const ImportHints& hints) {
  Findings all;
  std::exception_ptr first_failure;
  for (const Tool& tool : printing_tools) {
    if (!tool.printed(output)) continue;
    try {
      add_part(tool.read(output, hints), all);
    } catch (const InputError& error) {
      const bool failed = dynamic_cast<const FailedRun*>(&error) != nullptr;
      if (!failed && !tool.is_listing) throw;
      if (!first_failure) first_failure = std::current_exception();
      all.notes.push_back(fmt::format("a part is skipped: {}", output.without_origin(error.what())));
    }
  }
  if (all.kind.empty()) std::rethrow_exception(first_failure);
  return all;
}

bool has_printed_parts(const ToolOutput& output) {
  return std::ranges::any_of(printing_tools, [&](const Tool& tool) { return tool.printed(output); });
}

/// A run can fail with any words, or none, so such a log cannot be told from a file of another kind.
[[noreturn]] void refuse_unknown(const ToolOutput& output) {
  if (trimmed(output.text()).empty())
    throw FailedRun(output.message("the file is empty; save the program's output again"));
  throw FailedRun(output.message(
      "this is a run without results, or no kind of file that gputwin imports; give the output of nccl-tests, "
      "nvidia-smi (topo -m, -L, or --query-gpu with its header and name), nvbandwidth, p2pBandwidthLatencyTest or the "
      "DCGM exporter, an NCCL topology, Slurm's configuration, or a profile"));
}

}  // namespace

Source source_of(const ToolOutput& output) {
  if (has_printed_parts(output) || is_nccl_topology(output)) return Source::tool;
  if (is_slurm_config(output)) return Source::slurm;
  return is_smi_query(output) ? Source::tool : Source::unknown;
}

Findings read_tool_output(const ToolOutput& output, const ImportHints& hints) {
  if (has_printed_parts(output)) return read_parts(output, hints);
  if (is_nccl_topology(output)) return read_nccl_topology(output);
  if (is_smi_query(output)) return read_smi_query(output);
  refuse_unknown(output);
}

}  // namespace gputwin::calibrate
