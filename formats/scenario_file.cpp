#include "formats/scenario_file.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/text.hpp"
#include "formats/scenario_format.hpp"

namespace gputwin::inline formats {

ScenarioFile::Document::Document(const std::filesystem::path& file)
    : path(file), json(Json::parse(read_text_file(file), file.string())) {}

void ScenarioFile::Document::override_with(std::string_view assignment, std::string_view skipped) {
  const std::size_t equals = assignment.find('=');
  try {
    if (equals == std::string_view::npos) throw InputError("write KEY=VALUE, like training.plan.tp=4");
    const std::string_view key = trimmed(assignment.substr(0, equals)).substr(skipped.size());
    json.set_path(key, Json::parse_or_text(trimmed(assignment.substr(equals + 1))));
    typed_keys.emplace_back(key);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: --set {}: {}", path.string(), printable(assignment), error.what()));
  }
}

Field ScenarioFile::Document::root() const {
  return {json, path.string() + (typed_keys.empty() ? "" : " (with --set)"), path.parent_path(), typed_keys};
}

ScenarioFile::ScenarioFile(const std::filesystem::path& path, const std::vector<std::string>& overrides)
    : scenario_(path) {
  constexpr std::string_view cluster_prefix = "cluster.";
  for (const std::string& assignment : overrides) {
    const auto cluster = root().find("cluster");
    if (assignment.starts_with(cluster_prefix) && cluster && cluster->is_text()) {
      if (!cluster_) cluster_.emplace(cluster->path());
      cluster_->override_with(assignment, cluster_prefix);
    } else {
      if (assignment.starts_with("cluster=")) cluster_.reset();
      scenario_.override_with(assignment);
    }
  }
}

Scenario ScenarioFile::read() const {
  return read_scenario(root(), cluster_ ? std::optional(cluster_->root()) : std::nullopt);
}

Scenario open_scenario(const std::filesystem::path& path, const std::vector<std::string>& overrides) {
  return ScenarioFile(path, overrides).read();
}

}  // namespace gputwin::inline formats
