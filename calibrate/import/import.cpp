#include "calibrate/import/import.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/io/files.hpp"
#include "base/io/ranges.hpp"
#include "base/transformed.hpp"
#include "calibrate/import/inventory.hpp"
#include "calibrate/import/readers.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/catalogue/profile_format.hpp"

namespace gputwin::calibrate {
namespace {

namespace fs = std::filesystem;

/// The tools print no date, so the file's stands in.
std::string date_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(status.st_mtime)) : "";
}

/// A name that fits several variants becomes the family's, since another file may give the variant.
std::string proper_name(const std::string& name) {
  const auto variants = catalogue::variants_named(name);
  if (variants.empty()) return name;
  return variants.size() == 1 ? variants.front()->name : variants.front()->family;
}

/// An excerpt of a benchmark's log may name only some of the GPUs that it measured.
void name_the_rest(std::vector<CardFacts>& gpus) {
  const auto named = std::ranges::find_if(gpus, [](const CardFacts& card) { return !card.name.empty(); });
  for (CardFacts& card : gpus) {
    if (card.name.empty() && named != gpus.end()) card.name = named->name;
  }
}

void name_properly(Findings& findings, const fs::path& path) {
  findings.file = path.string();
  std::map<std::string, std::string> known;
  const auto rename = [&](std::string& name) {
    const auto [proper, is_new] = known.try_emplace(name);
    if (is_new) proper->second = proper_name(name);
    name = proper->second;
  };
  for (NodeFacts& node : findings.nodes) {
    for (CardFacts& card : node.gpus) rename(card.name);
    if (node.may_have_more_gpus) name_the_rest(node.gpus);
  }
  for (Measurement& measurement : findings.measurements) {
    std::ranges::for_each(measurement.gpus, rename);
    measurement.source = path.filename().string();
    measurement.date = date_of(path);
  }
}

/// Logs name a node by its NodeHostname, and the cluster by its NodeName.
void use_slurm_names(std::vector<Findings>& files) {
  std::map<std::string, std::string, std::less<>> names;
  for (const Findings& file : files) names.insert(file.slurm_names.begin(), file.slurm_names.end());
  const auto rename = [&](std::string& host) {
    if (const auto known = names.find(short_host_name(host)); known != names.end()) host = known->second;
  };
  for (Findings& file : files) {
    if (file.kind.ends_with(".conf")) continue;
    for (NodeFacts& node : file.nodes) std::ranges::for_each(node.hosts, rename);
    for (Measurement& measurement : file.measurements) std::ranges::for_each(measurement.hosts, rename);
  }
}

std::vector<const NodeFacts*> nodes_behind(const Measurement& measurement, const std::vector<NodeFacts>& inventory) {
  std::vector<const NodeFacts*> nodes;
  for (const NodeFacts& node : inventory) {
    const bool named = std::ranges::find_first_of(node.hosts, measurement.hosts, {}, short_host_name,
                                                  short_host_name) != node.hosts.end();
    if (!node.gpus.empty() && (named || measurement.hosts.empty())) nodes.push_back(&node);
  }
  return nodes;
}

void complete(Measurement& measurement, const std::vector<NodeFacts>& inventory) {
  const auto nodes = nodes_behind(measurement, inventory);
  if (nodes.empty()) return;
  std::set<std::string> gpus;
  for (const NodeFacts* node : nodes) {
    for (const CardFacts& card : node->gpus) gpus.insert(card.label());
  }
  if (measurement.gpus.empty() && gpus.size() == 1 && !gpus.begin()->empty())
    measurement.gpus = {proper_name(*gpus.begin())};
  const NodeFacts& first = *nodes.front();
  const bool alike = std::ranges::all_of(nodes, [&](const NodeFacts* node) {
    return node->nic_count() == first.nic_count() && node->nic_bandwidth == first.nic_bandwidth;
  });
  if (measurement.kind != MeasurementKind::collective || measurement.nodes == 1 || !alike) return;
  measurement.nics = first.nic_count();
  measurement.nic_bandwidth = first.nic_bandwidth;
}

void add_hints(Measurement& measurement, const ImportHints& hints, std::optional<NetworkKind> network) {
  if (measurement.gpus.empty() && hints.gpu) measurement.gpus = {proper_name(*hints.gpu)};
  if (measurement.kind != MeasurementKind::collective || measurement.nodes == 1) return;
  measurement.network = network;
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

/// A log may start with a brace too, as with a launcher's settings, so only a file that is JSON throughout counts.
std::optional<Profile> profile_in(const std::string& text, const fs::path& path) {
  const std::string_view start = trimmed(text);
  if (!start.starts_with('{') && !start.starts_with("//") && !start.starts_with("/*")) return std::nullopt;
  Json json;
  try {
    json = Json::parse(text, path.string());
  } catch (const InputError&) {
    const bool meant_as_json = contains(lower_case(path.filename().string()), ".json");
    if (meant_as_json && source_of(ToolOutput(text, path.string())) == Source::unknown) throw;
    return std::nullopt;
  }
  const Field document(std::move(json), path.string());
  if (document.has("nvbandwidth") || document.has("results"))
    document.fail("this is a benchmark's JSON; give the text that it prints without that option");
  return read_user_profile(document, {});
}

/// Reads each file by itself, but for Slurm's, which depend on each other.
class FileReader {
 public:
  explicit FileReader(ImportHints hints) : hints_(std::move(hints)) {}

  Import read(const std::vector<fs::path>& paths) {
    // A pipe can be read only once.
    const std::vector<std::string> texts = transformed(paths, read_text_file);
    const auto is_log = [](const std::string& text) { return is_nccl_tests(ToolOutput(text, "")); };
    hints_.of_one_log = hints_.nodes && std::ranges::count_if(texts, is_log) == 1;
    for (std::size_t at = 0; at < paths.size(); ++at) read(texts[at], paths[at]);
    if (first_failure_ && failures_ == paths.size()) throw InputError(*first_failure_);
    const auto outputs = transformed(slurm_files_, [](const ToolOutput& output) { return &output; });
    std::vector<Findings> of_slurm = read_slurm_configs(outputs);
    for (std::size_t at = 0; at < of_slurm.size(); ++at) all_.files[slurm_places_[at]] = std::move(of_slurm[at]);
    for (std::size_t at = 0; at < paths.size(); ++at) name_properly(all_.files[at], paths[at]);
    return std::move(all_);
  }

 private:
  void read(const std::string& text, const fs::path& path) {
    Findings& findings = all_.files.emplace_back();
    if (const auto profile = profile_in(text, path)) {
      all_.profile.merge(*profile);
      findings.kind = "profile";
      return;
    }
    const ToolOutput output(text, path.string());
    if (source_of(output) == Source::slurm) {
      slurm_files_.emplace_back(text, path.string());
      slurm_places_.push_back(all_.files.size() - 1);
      return;
    }
    try {
      findings = read_tool_output(output, hints_);
    } catch (const FailedRun& failure) {
      findings = {.kind = "skipped", .notes = {fmt::format("skipped: {}", output.without_origin(failure.what()))}};
      if (!first_failure_) first_failure_ = failure.what();
      ++failures_;
    }
  }

  ImportHints hints_;
  Import all_;
  std::deque<ToolOutput> slurm_files_;
  std::vector<std::size_t> slurm_places_;
  std::optional<std::string> first_failure_;
  std::size_t failures_ = 0;
};

/// Tells whether both hold the same file's readings, which may have been taken for those of other ranks, nodes or GPUs.
bool rereads(const Measurement& later, const Measurement& earlier) {
  const auto is_same = [](const Sample& a, const Sample& b) {
    constexpr double rounding = 1e-4;
    const auto near = [](auto x, auto y) { return std::abs(x.value() - y.value()) <= rounding * x.value(); };
    return near(a.bytes, b.bytes) && near(a.time, b.time) && near(a.rate, b.rate) && near(a.power, b.power);
  };
  return later.kind == earlier.kind && later.source == earlier.source && later.device == earlier.device &&
         std::ranges::equal(later.samples, earlier.samples, is_same);
}

}  // namespace

Import import_files(const std::vector<fs::path>& paths, const ImportHints& hints) {
  Import all = FileReader(hints).read(paths);
  all.network = hints.network;
  for (const Findings& findings : all.files) {
    if (!all.network) all.network = findings.network;
  }
  use_slurm_names(all.files);
  const std::vector<NodeFacts> inventory = take_inventory(all.files).nodes;
  Profile read;
  for (Findings& findings : all.files) {
    for (Measurement& measurement : findings.measurements) {
      complete(measurement, inventory);
      add_hints(measurement, hints, hints.network || !findings.network ? all.network : findings.network);
      pool(measurement, read.measurements);
    }
    const std::string file = fs::path(findings.file).filename().string();
    for (const std::string& note : findings.notes) read.notes.push_back(fmt::format("{}: {}", file, note));
    for (const std::string& guess : findings.assumed) read.assumed.push_back(fmt::format("{}: {}", file, guess));
  }
  forget_superseded(all.profile, read);
  all.profile.merge(read);
  return all;
}

void forget_superseded(Profile& earlier, const Profile& later) {
  std::set<std::string> sources;
  std::erase_if(earlier.measurements, [&](const Measurement& old) {
    const auto supersedes = [&](const Measurement& other) { return other.repeats(old) || rereads(other, old); };
    if (std::ranges::none_of(later.measurements, supersedes)) return false;
    sources.insert(old.source);
    for (const std::string_view file : split(old.source, ",")) sources.emplace(trimmed(file));
    return true;
  });
  for (const Measurement& kept : earlier.measurements) sources.erase(kept.source);
  const auto is_stale = [&](const std::string& sentence) {
    return std::ranges::any_of(sources, [&](const std::string& source) { return sentence.starts_with(source + ": "); });
  };
  std::erase_if(earlier.notes, is_stale);
  std::erase_if(earlier.assumed, is_stale);
}

}  // namespace gputwin::calibrate
