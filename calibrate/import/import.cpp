#include "calibrate/import/import.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "calibrate/import/inventory.hpp"
#include "calibrate/import/readers.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/format/profile_format.hpp"
#include "core/io/files.hpp"

namespace gputwin {
namespace {

Findings read_any(const ToolOutput& output, const ImportHints& hints) {
  if (is_nccl_tests(output)) return read_nccl_tests(output, hints);
  if (is_nccl_topology(output)) return read_nccl_topology(output);
  if (is_nvbandwidth(output)) return read_nvbandwidth(output);
  if (is_peer_test(output)) return read_peer_test(output);
  if (is_dcgm_metrics(output)) return read_dcgm_metrics(output);
  if (is_smi_topology(output)) return read_smi_topology(output);
  if (is_smi_list(output)) return read_smi_list(output);
  if (is_slurm_config(output)) return read_slurm_config(output);
  if (is_smi_query(output)) return read_smi_query(output);
  if (trimmed(output.text()).empty()) output.fail("the file is empty; save the program's output again");
  output.fail(
      "this is no kind of file that gputwin imports; give the output of nccl-tests, nvidia-smi (topo -m, -L, or "
      "--query-gpu with its header and name), nvbandwidth, p2pBandwidthLatencyTest or the DCGM exporter, an NCCL "
      "topology, Slurm's configuration, or a profile");
}

/// The tools print no date, so the file's stands in.
std::string date_of(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(status.st_mtime)) : "";
}

/// A name that gives only the family stays so, since another file may give the variant.
void name_properly(std::vector<std::string>& gpus) {
  std::map<std::string, std::string> known;
  for (std::string& name : gpus) {
    const auto [proper, is_new] = known.try_emplace(name, name);
    if (is_new && !name.empty()) {
      const std::string family = catalogue::family_named(name);
      if (const GpuType* gpu = catalogue::find_gpu(name)) proper->second = family.empty() ? gpu->name : family;
    }
    name = proper->second;
  }
}

/// The nodes that a measurement can have been taken on.
std::vector<const NodeFacts*> nodes_behind(const Measurement& measurement, const std::vector<NodeFacts>& inventory) {
  std::vector<const NodeFacts*> nodes;
  for (const NodeFacts& node : inventory) {
    const bool named = std::ranges::find_first_of(node.hosts, measurement.hosts) != node.hosts.end();
    if (!node.gpus.empty() && (named || measurement.hosts.empty())) nodes.push_back(&node);
  }
  return nodes;
}

void complete(Measurement& measurement, const std::vector<NodeFacts>& inventory) {
  const auto nodes = nodes_behind(measurement, inventory);
  if (nodes.empty()) return;
  std::set<std::string> gpus;
  for (const NodeFacts* node : nodes) gpus.insert(node->gpus.begin(), node->gpus.end());
  if (measurement.gpus.empty() && gpus.size() == 1 && !gpus.begin()->empty()) measurement.gpus = {*gpus.begin()};
  const NodeFacts& first = *nodes.front();
  const bool alike = std::ranges::all_of(nodes, [&](const NodeFacts* node) {
    return node->nics == first.nics && node->nic_bandwidth == first.nic_bandwidth;
  });
  if (measurement.kind != MeasurementKind::collective || measurement.nodes == 1 || !alike) return;
  measurement.nics = first.nics;
  measurement.nic_bandwidth = first.nic_bandwidth;
}

void add_hints(Measurement& measurement, const ImportHints& hints) {
  if (measurement.gpus.empty() && hints.gpu) measurement.gpus = {*hints.gpu};
  if (measurement.kind != MeasurementKind::collective || measurement.nodes == 1) return;
  if (hints.nics) measurement.nics = hints.nics;
  if (hints.nic_bandwidth) measurement.nic_bandwidth = hints.nic_bandwidth;
}

/// Repeats of one benchmark are pooled.
void pool(const Measurement& measurement, std::vector<Measurement>& pooled) {
  const auto same = std::ranges::find_if(pooled, [&](const Measurement& other) { return other.repeats(measurement); });
  if (same == pooled.end()) {
    pooled.push_back(measurement);
    return;
  }
  same->samples.insert(same->samples.end(), measurement.samples.begin(), measurement.samples.end());
  if (!contains(same->source, measurement.source)) same->source += ", " + measurement.source;
  same->date = std::max(same->date, measurement.date);
}

Findings import_text(std::string_view text, const std::filesystem::path& path, const ImportHints& hints) {
  Findings findings = read_any(ToolOutput(text, path.string()), hints);
  findings.file = path.string();
  for (NodeFacts& node : findings.nodes) name_properly(node.gpus);
  for (Measurement& measurement : findings.measurements) {
    name_properly(measurement.gpus);
    measurement.source = path.filename().string();
    measurement.date = date_of(path);
  }
  return findings;
}

}  // namespace

Findings import_file(const std::filesystem::path& path, const ImportHints& hints) {
  return import_text(read_text_file(path), path, hints);
}

Import import_files(const std::vector<std::filesystem::path>& paths, const ImportHints& hints) {
  Import all{.network = hints.network};
  for (const std::filesystem::path& path : paths) {
    // A pipe can be read only once.
    const std::string text = read_text_file(path);
    if (trimmed(text).starts_with('{') || trimmed(text).starts_with("//")) {
      all.profile.merge(read_user_profile({Json::parse(text, path.string()), path.string()}, {}));
      all.files.push_back({.file = path.string(), .kind = "profile"});
    } else {
      const Findings& findings = all.files.emplace_back(import_text(text, path, hints));
      if (!all.network) all.network = findings.network;
    }
  }
  const std::vector<NodeFacts> inventory = take_inventory(all.files);
  Profile read;
  for (Findings& findings : all.files) {
    for (Measurement& measurement : findings.measurements) {
      complete(measurement, inventory);
      add_hints(measurement, hints);
      pool(measurement, read.measurements);
    }
    const std::string file = std::filesystem::path(findings.file).filename().string();
    for (const std::string& note : findings.notes) read.notes.push_back(fmt::format("{}: {}", file, note));
  }
  all.profile.merge(read);
  return all;
}

}  // namespace gputwin
