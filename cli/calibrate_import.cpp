#include <fmt/format.h>

#include "calibrate/fit/fit_profile.hpp"
#include "calibrate/import/cluster_draft.hpp"
#include "calibrate/profile_file.hpp"
#include "cli/calibrate.hpp"
#include "core/format/cluster_format.hpp"
#include "core/format/gpu_format.hpp"
#include "core/format/profile_format.hpp"
#include "core/io/files.hpp"
#include "core/io/text_table.hpp"
#include "core/limits.hpp"

namespace gputwin {
namespace fs = std::filesystem;
namespace {

ImportHints hints_from(const ImportArguments& arguments) {
  ImportHints hints;
  if (arguments.collective)
    hints.collective = option_field("--collective", *arguments.collective).choice<CollectiveOp>();
  if (arguments.gpu) hints.gpu = read_gpu(Field(*arguments.gpu, "--gpu")).name;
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

bool holds_cluster(const fs::path& path) {
  try {
    return Field::of_file(path).has("nodes");
  } catch (const InputError&) {
    return false;
  }
}

/// A profile may be written over itself, as all that it had is kept.
void protect_inputs(const Import& import, const ImportArguments& arguments) {
  for (const Findings& input : import.files) {
    const bool by_profile = arguments.profile && input.kind != "profile" && same_file(input.file, *arguments.profile);
    if (by_profile || (arguments.cluster && same_file(input.file, *arguments.cluster))) {
      throw InputError(fmt::format("{}: the output would replace this file; choose another name", input.file));
    }
  }
  if (arguments.cluster && fs::exists(*arguments.cluster) && !holds_cluster(*arguments.cluster)) {
    throw InputError(
        fmt::format("{}: --cluster would replace a file that is no cluster; choose another name", *arguments.cluster));
  }
  if (arguments.profile && arguments.cluster && same_file(*arguments.profile, *arguments.cluster)) {
    throw InputError("-o and --cluster name one file; give each its own");
  }
}

std::string cluster_text(ClusterDraft draft, const ImportArguments& arguments, const Profile& profile) {
  constexpr int levels = 3;
  const fs::path path = arguments.cluster.value_or("");
  static_cast<void>(read_cluster(Field(draft.cluster, "the cluster that the files describe")));
  if (!profile.measurements.empty() || !profile.gpus.empty()) {
    const Json given =
        arguments.profile
            ? Json(fs::proximate(fs::absolute(*arguments.profile), fs::absolute(path).parent_path()).string())
            : write_profile(profile);
    draft.cluster.set("calibration", Json::array().push(given));
  }
  std::string text;
  for (const std::string& assumption : draft.assumptions)
    text += fmt::format("// Assumed: {}\n", printable(assumption, assumption.size()));
  return text + draft.cluster.indented(levels) + '\n';
}

/// People mend the assumptions by hand, so a cluster that would change is first copied to a new name.
void keep_earlier_cluster(const fs::path& path, const std::string& coming, std::ostream& log) {
  if (!fs::is_regular_file(path)) return;
  const std::string earlier = read_text_file(path);
  if (earlier == coming) return;
  for (int number = 1;; ++number) {
    const fs::path copy = fs::path(path).replace_extension(fmt::format("earlier-{}.json", number));
    if (fs::exists(copy)) continue;
    write_file(copy, earlier);
    log << "Kept the earlier cluster as " << printable(copy.string(), 200) << "; carry your changes over from it\n";
    return;
  }
}

void print_report(const Import& import, const std::vector<std::string>& assumptions, const ImportArguments& arguments,
                  std::ostream& out) {
  TextTable table("ll");
  table.add({"File", "Read as"});
  Json files = Json::array();
  for (const Findings& file : import.files) {
    table.add({file.file, file.kind});
    files.push(Json::object({{"file", file.file}, {"kind", file.kind}}));
  }
  if (arguments.json) {
    out << Json::object({{"files", files}, {"assumptions", assumptions}, {"profile", write_profile(import.profile)}})
               .indented();
    return;
  }
  out << table.text() << '\n' << describe_profile(import.profile) << '\n';
  for (const std::string& assumption : assumptions)
    out << "Assumed: " << printable(assumption, assumption.size()) << '\n';
  if (arguments.profile) out << "Wrote the profile " << *arguments.profile << '\n';
  if (arguments.cluster) out << "Wrote the cluster " << *arguments.cluster << '\n';
}

}  // namespace

Field option_field(std::string_view option, const std::string& value) {
  const bool structured = value.starts_with('{') || value.starts_with('[');
  return {structured ? Json(value) : Json::parse_or_text(value), std::string(option)};
}

void import_command(const ImportArguments& arguments, std::ostream& out, std::ostream& log) {
  if (!arguments.profile && !arguments.cluster)
    throw InputError("say where to write: -o PROFILE.json, --cluster CLUSTER.json, or both");
  const ImportHints hints = hints_from(arguments);
  Import import = import_files({arguments.files.begin(), arguments.files.end()}, hints);
  protect_inputs(import, arguments);

  if (std::ranges::any_of(import.files, [](const Findings& file) { return !file.measurements.empty(); }))
    fit_profile(import.profile, import.network);
  if (arguments.profile) {
    Profile extended = profile_to_extend(*arguments.profile);
    extended.merge(import.profile);
    import.profile = std::move(extended);
  }
  ClusterDraft draft;
  std::string cluster;
  if (arguments.cluster) {
    draft = draft_cluster(import, hints);
    cluster = cluster_text(draft, arguments, import.profile);
    keep_earlier_cluster(*arguments.cluster, cluster, log);
  }
  if (arguments.profile) write_file(*arguments.profile, profile_text(import.profile));
  if (arguments.cluster) write_file(*arguments.cluster, cluster);
  print_report(import, draft.assumptions, arguments, out);
}

}  // namespace gputwin
