#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "calibrate/profile_file.hpp"
#include "cli/commands.hpp"
#include "cli/option_values.hpp"
#include "formats/output/single_output.hpp"
#include "formats/scenario_format.hpp"
#include "formats/summary.hpp"
#include "hardware/catalogue/calibration.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "study/validation/validate.hpp"

namespace gputwin::cli {

namespace {

/// The fit joins this profile, so it must explain only what the profile does not.
void build_on(const Profile& profile, const std::filesystem::path& path, Scenario& scenario) {
  auto& profiles = scenario.cluster.calibration;
  if (std::ranges::count(profiles, path.filename().string(), &Profile::name) > 0) return;
  profiles.push_back(profile);
  apply_calibration(scenario.cluster);
  if (auto* training = std::get_if<Training>(&scenario.workload))
    profile.apply_to(training->framework.name, training->framework.constants);
}

}  // namespace

void fit_command(const FitArguments& arguments, std::ostream& out, std::ostream& log) {
  constexpr double usual_difference = 1.5;
  const auto measured = option_field("--step-time", arguments.step_time).quantity<Seconds>();
  const SingleOutput file(arguments.profile, FileKind::profile);
  Profile profile = calibrate::profile_to_extend(arguments.profile);
  Scenario scenario = open_scenario(arguments.scenario.path, arguments.scenario.overrides);
  build_on(profile, arguments.profile, scenario);
  study::StepFit fit;
  try {
    fit = study::fit_step_time(scenario, measured);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", arguments.scenario.path, error.what()));
  }
  profile.merge(fit.profile);
  file.write(profile_text(profile), log);
  if (arguments.scenario.json) {
    out << Json::object({{"measured_s", measured.value()},
                         {"before_s", fit.before.value()},
                         {"after_s", fit.after.value()},
                         {"profile", write_profile(fit.profile)}})
               .indented();
  } else {
    out << fmt::format("The step was predicted as {} and is now {}, against a measured {}.\n\n", to_text(fit.before),
                       to_text(fit.after), to_text(measured))
        << calibrate::describe_profile({.frameworks = fit.profile.frameworks})
        << fmt::format("\nWrote the profile {}; name it in the cluster's \"calibration\".\n", arguments.profile);
  }
  out.flush();
  std::vector<std::string> warnings = scenario.warnings;
  if (std::max(fit.before / measured, measured / fit.before) > usual_difference) {
    warnings.emplace_back(
        "software seldom differs this much; check that the scenario has the run's batch, plan and network");
  }
  print_warnings(warnings, log);
}

}  // namespace gputwin::cli
