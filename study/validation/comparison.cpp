#include "study/validation/comparison.hpp"

#include <cmath>

#include "base/io/version.hpp"

namespace gputwin::study {
namespace {

Json write_lines(const std::vector<Verdict::Line>& lines) {
  Json json = Json::array();
  for (const Verdict::Line& line : lines) {
    json.push(Json::object({{"name", line.name},
                            {"predicted", line.predicted.value()},
                            {"measured", line.measured.value()},
                            {"error", line.measured.positive() ? Json(line.error()) : Json()}}));
  }
  return json;
}

}  // namespace

bool within(const Verdict& comparison, double tolerance) { return std::abs(comparison.whole.error()) <= tolerance; }

Json write_verdict(const Verdict& comparison, double tolerance) {
  const Verdict::Line& whole = comparison.whole;
  return Json::object({{"version", result_version},
                       {"figure", whole.name},
                       {"predicted", whole.predicted.value()},
                       {"measured", whole.measured.value()},
                       {"error", whole.error()},
                       {"tolerance", tolerance},
                       {"within_tolerance", within(comparison, tolerance)},
                       {"cause", comparison.cause.empty() ? Json() : Json(comparison.cause)},
                       {"by_kind", write_lines(comparison.by_kind)},
                       {"by_rank", write_lines(comparison.by_rank)},
                       {"assumed", comparison.assumed},
                       {"warnings", comparison.warnings}});
}

}  // namespace gputwin::study
