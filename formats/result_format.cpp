#include "formats/result_format.hpp"

#include "base/io/version.hpp"
#include "workloads/collective/collective_format.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"
#include "workloads/replay/replay_format.hpp"
#include "workloads/training/format/training_result_format.hpp"

namespace gputwin::inline formats {

static_assert(std::variant_size_v<decltype(Result::figures)> == std::variant_size_v<Workload>);

Json write_result(const Result& result) {
  Json json = Json::object(
      {{"version", result_version}, {"name", result.name}, {"workload", workload_names.at(result.figures.index())}});
  std::visit([&](const auto& figures) { add_figures(json, figures, result.confidence); }, result.figures);
  Json sources = Json::array();
  for (const FigureSource& source : result.sources) {
    sources.push(Json::object({{"subject", source.subject},
                               {"profile", source.profile.empty() ? Json() : Json(source.profile)},
                               {"figures", source.figures}}));
  }
  if (!result.sources.empty()) json.set("calibration", std::move(sources));
  json.set("assumed", result.assumed)
      .set("unvalidated", result.confidence.unvalidated)
      .set("warnings", result.warnings);
  // What only a run on hardware has comes after the keys that it shares with a simulation.
  if (const auto* jobs = std::get_if<JobsResult>(&result.figures); jobs != nullptr && jobs->measured)
    json.set("jobs_failed", static_cast<int>(jobs->measured->failures.size()));
  if (result.measured) json.set("measured", *result.measured);
  return json;
}

WorkloadKind workload_kind_of(const Field& result) {
  return workload_kinds.at(result["workload"].position_in(workload_names));
}

}  // namespace gputwin::inline formats
