#include "study/validation/validate.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "cli/commands.hpp"
#include "cli/option_values.hpp"
#include "cli/reports.hpp"
#include "formats/output/output_folder.hpp"
#include "formats/scenario_format.hpp"
#include "formats/summary.hpp"

namespace gputwin::cli {
namespace {

double parse_tolerance(const std::string& text) {
  const bool percent = text.ends_with('%');
  const auto number = parse_number(trimmed(std::string_view(text).substr(0, text.size() - (percent ? 1 : 0))));
  if (!number || *number < 0 || (!percent && *number >= 1)) {
    throw InputError(
        fmt::format("--tolerance {}: write a percentage such as 10%, or a share such as 0.1", printable(text)));
  }
  return percent ? *number / 100 : *number;
}

std::string table_of(const std::string& title, const std::vector<study::Verdict::Line>& lines) {
  TextTable table("lrrr");
  table.add({title, "Predicted", "Measured", "Error"});
  for (const study::Verdict::Line& line : lines) {
    table.add({line.name, to_text(line.predicted), to_text(line.measured),
               line.measured.positive() ? fmt::format("{:+.1f}%", 100 * line.error()) : "-"});
  }
  return lines.empty() ? "" : table.text() + '\n';
}

std::string summary_of(const study::Verdict& verdict, double tolerance) {
  std::string text =
      table_of("", {verdict.whole}) + table_of("Part", verdict.by_kind) + table_of("Kernels of", verdict.by_rank);
  if (!verdict.cause.empty())
    text += fmt::format("The largest difference: {}.\n", printable(verdict.cause, verdict.cause.size()));
  return text +
         fmt::format("The prediction is {} the tolerance of {:g}%.\n",
                     within(verdict, tolerance) ? "within" : "OUTSIDE", 100 * tolerance) +
         assumed_text(verdict.assumed);
}

}  // namespace

bool validate_command(const ValidateArguments& arguments, std::ostream& out, std::ostream& log) {
  if (arguments.measured.empty() != arguments.step_time.has_value()) {
    throw InputError("give either what was measured (a run's folder, logs or traces) or --step-time");
  }
  const double tolerance = parse_tolerance(arguments.tolerance);
  const Scenario scenario = open_scenario(arguments.scenario.path, arguments.scenario.overrides);
  std::optional<OutputFolder> folder;
  if (arguments.folder) {
    folder.emplace(*arguments.folder,
                   FolderUse{.kind = FolderKind::validation, .names = {"report.html", "validation.json"}});
  }
  const study::Verdict verdict =
      arguments.step_time
          ? study::validate(scenario, option_field("--step-time", *arguments.step_time).quantity<Seconds>())
          : study::validate(scenario, {arguments.measured.begin(), arguments.measured.end()});
  out << (arguments.scenario.json ? write_verdict(verdict, tolerance).indented() : summary_of(verdict, tolerance))
      << std::flush;
  print_warnings(verdict.warnings, log);
  if (folder) {
    folder->replace({{"report.html", validation_page(scenario.name, verdict, tolerance).html()},
                     {"validation.json", write_verdict(verdict, tolerance).indented()}},
                    log);
  }
  return within(verdict, tolerance);
}

}  // namespace gputwin::cli
