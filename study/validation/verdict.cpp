#include "study/validation/verdict.hpp"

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

bool within(const Verdict& verdict, double tolerance) { return std::abs(verdict.whole.error()) <= tolerance; }

Json write_verdict(const Verdict& verdict, double tolerance) {
  const Verdict::Line& whole = verdict.whole;
  return Json::object({{"version", result_version},
                       {"figure", whole.name},
                       {"predicted", whole.predicted.value()},
                       {"measured", whole.measured.value()},
                       {"error", whole.error()},
                       {"tolerance", tolerance},
                       {"within_tolerance", within(verdict, tolerance)},
                       {"cause", verdict.cause.empty() ? Json() : Json(verdict.cause)},
                       {"by_kind", write_lines(verdict.by_kind)},
                       {"by_rank", write_lines(verdict.by_rank)},
                       {"assumed", verdict.assumed},
                       {"warnings", verdict.warnings}});
}

}  // namespace gputwin::study
