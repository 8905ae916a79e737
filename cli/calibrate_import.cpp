#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/text_table.hpp"
#include "base/limits.hpp"
#include "calibrate/fit/fit_profile.hpp"
#include "calibrate/import/import.hpp"
#include "calibrate/profile_file.hpp"
#include "cli/commands.hpp"
#include "cli/option_values.hpp"
#include "formats/output/single_output.hpp"
#include "hardware/catalogue/gpu_format.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/format/cluster_format.hpp"
#include "workloads/parts_in_use.hpp"

namespace gputwin::cli {
namespace fs = std::filesystem;
namespace {

/// The name stays as typed, because the files choose among the variants of a family.
void add_gpu_option(const std::string& option, calibrate::ImportHints& hints) {
  const std::size_t equals = option.rfind('=');
  const std::string name = option.substr(equals + 1);
  static_cast<void>(read_gpu(Field(name, "--gpu")));
  if (equals == std::string::npos) {
    if (hints.gpu) throw InputError("--gpu: only one may be a plain name; write the others as TYPE=NAME");
    hints.gpu = name;
    return;
  }
  const std::string type = option.substr(0, equals);
  if (type.empty() || std::ranges::count(hints.stand_ins, type, &calibrate::StandIn::type) > 0)
    throw InputError(fmt::format("--gpu {}: write TYPE=NAME once for each type, like a6000=A40", printable(option)));
  hints.stand_ins.push_back({type, name});
}

calibrate::ImportHints hints_from(const ImportArguments& arguments) {
  calibrate::ImportHints hints;
  if (arguments.collective)
    hints.collective = option_field("--collective", *arguments.collective).choice<CollectiveOp>();
  for (const std::string& option : arguments.gpus) add_gpu_option(option, hints);
  if (arguments.ranks) hints.ranks = option_field("--ranks", *arguments.ranks).integer(2, limits::gpus);
  if (arguments.nodes) hints.nodes = option_field("--nodes", *arguments.nodes).integer(1, limits::gpus);
  if (arguments.nics) hints.nics = option_field("--nics", *arguments.nics).integer(1, limits::gpus_per_node);
  if (arguments.nic_bandwidth)
    hints.nic_bandwidth = option_field("--nic-bandwidth", *arguments.nic_bandwidth).quantity<Bandwidth>();
  if (arguments.network) hints.network = option_field("--network", *arguments.network).choice<NetworkKind>();
  return hints;
}

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing) || fs::absolute(a).lexically_normal() == fs::absolute(b).lexically_normal();
}

std::string cluster_text(Json cluster, const ImportArguments& arguments, const Profile& profile) {
  constexpr int levels = 4;
  const fs::path path = arguments.cluster.value_or("");
  if (!profile.measurements.empty() || !profile.gpus.empty()) {
    const Json given =
        arguments.profile
            ? Json(fs::proximate(fs::absolute(*arguments.profile), fs::absolute(path).parent_path()).string())
            : write_profile(profile);
    cluster.set("calibration", Json::array().push(given));
  }
  return cluster.indented(levels) + '\n';
}

/// The earlier measurements show the NICs' rating as well as the new ones do.
Json draft_with(Profile earlier, calibrate::Import import, const calibrate::ImportHints& hints) {
  earlier.merge(import.profile);
  import.profile = std::move(earlier);
  return draft_cluster(std::move(import), hints);
}

void print_report(const calibrate::Import& import, const std::vector<std::string>& assumptions,
                  const ImportArguments& arguments, std::ostream& out) {
  TextTable table("ll");
  table.add({"File", "Read as"});
  Json files = Json::array();
  for (const calibrate::Findings& file : import.files) {
    table.add({file.file, file.kind});
    files.push(Json::object({{"file", file.file}, {"kind", file.kind}}));
  }
  if (arguments.json) {
    out << Json::object({{"files", files}, {"assumptions", assumptions}, {"profile", write_profile(import.profile)}})
               .indented();
    return;
  }
  out << table.text() << '\n' << calibrate::describe_profile(import.profile) << '\n';
  for (const std::string& assumption : assumptions)
    out << "Assumed: " << printable(assumption, assumption.size()) << '\n';
  if (arguments.profile) out << "Wrote the profile " << *arguments.profile << '\n';
  if (arguments.cluster) out << "Wrote the cluster " << *arguments.cluster << '\n';
}

}  // namespace

void import_command(const ImportArguments& arguments, std::ostream& out, std::ostream& log) {
  if (!arguments.profile && !arguments.cluster)
    throw InputError("say where to write: -o PROFILE.json, --cluster CLUSTER.json, or both");
  if (arguments.profile && arguments.cluster && same_file(*arguments.profile, *arguments.cluster))
    throw InputError("-o and --cluster name one file; give each its own");
  const calibrate::ImportHints hints = hints_from(arguments);
  const std::vector<fs::path> inputs(arguments.files.begin(), arguments.files.end());
  std::optional<SingleOutput> profile_file;
  std::optional<SingleOutput> cluster_file;
  if (arguments.profile) profile_file.emplace(*arguments.profile, FileKind::profile);
  if (arguments.cluster) cluster_file.emplace(*arguments.cluster, FileKind::cluster, inputs);

  calibrate::Import import = import_files(inputs, hints);
  if (arguments.cluster) place_runs(import, hints);
  Profile profile = arguments.profile ? calibrate::profile_to_extend(*arguments.profile) : Profile();
  calibrate::forget_superseded(profile, import.profile);
  Json draft;
  std::vector<std::string> assumptions;
  if (arguments.cluster) {
    draft = draft_with(profile, import, hints);
    const Cluster cluster = read_cluster(Field(draft, "the cluster that the files describe"));
    assumptions = assumptions_of(cluster);
    keep_links(profile, cluster, calibrate::ClusterSource::draft);
    keep_links(import.profile, cluster, calibrate::ClusterSource::draft);
  }
  if (std::ranges::any_of(import.files, [](const calibrate::Findings& file) { return !file.measurements.empty(); }))
    calibrate::fit_profile(import.profile, import.network);
  profile.merge(import.profile);
  import.profile = std::move(profile);
  assumptions.insert(assumptions.end(), import.profile.assumed.begin(), import.profile.assumed.end());

  if (profile_file) profile_file->write(profile_text(import.profile), log);
  if (cluster_file) cluster_file->write(cluster_text(draft, arguments, import.profile), log);
  print_report(import, assumptions, arguments, out);
}

}  // namespace gputwin::cli
