#pragma once

#include <string>

#include "study/sweep/comparison.hpp"
#include "study/validation/validate.hpp"
#include "viz/report/page.hpp"

namespace gputwin::cli {

// These give the report.html of a sweep and of a validation.

viz::Page sweep_page(const std::string& name, const study::Comparison& comparison,
                     const std::vector<std::string>& warnings);
viz::Page validation_page(const std::string& name, const study::Verdict& verdict, double tolerance);

}  // namespace gputwin::cli
