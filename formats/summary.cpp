#include "formats/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "base/io/text_table.hpp"
#include "base/text.hpp"
#include "workloads/collective/collective_format.hpp"
#include "workloads/jobs/format/jobs_result_format.hpp"
#include "workloads/replay/replay_format.hpp"
#include "workloads/training/format/training_result_format.hpp"

namespace gputwin::inline formats {
namespace {

std::string sources_text(const std::vector<FigureSource>& sources) {
  constexpr std::size_t in_a_row = 4;
  TextTable table("lll");
  table.add({"Figures of", "From", "These; the rest are the catalogue's"});
  for (const auto& [subject, profile, figures] : sources) {
    if (figures.empty()) table.add({subject, "the catalogue"});
    for (std::size_t at = 0; at < figures.size(); at += in_a_row) {
      const auto row = std::span(figures).subspan(at, std::min(in_a_row, figures.size() - at));
      table.add({at == 0 ? subject : "", at == 0 ? profile : "", fmt::format("{}", fmt::join(row, ", "))});
    }
  }
  return table.text();
}

}  // namespace

std::string summarize(const Result& result, std::string_view details) {
  std::string text =
      std::visit([&](const auto& figures) { return summarize(figures, result.confidence); }, result.figures);
  text += details;
  if (!result.sources.empty()) text += "\n" + sources_text(result.sources);
  text += assumed_text(result.assumed);
  if (!result.confidence.unvalidated.empty() && misfit_text(result).empty()) {
    const std::string reasons = fmt::format("{}", fmt::join(result.confidence.unvalidated, ", "));
    text += fmt::format("\nNot validated against measurements, so the range is wider: {}.\n",
                        printable(reasons, reasons.size()));
  }
  return text;
}

std::string title_text(const std::string& name) { return name.empty() ? "" : printable(name, 200) + "\n\n"; }

std::string misfit_text(const Result& result) {
  const auto* step = std::get_if<TrainingResult>(&result.figures);
  return step != nullptr ? misfit_text(*step, result.confidence) : "";
}

std::string assumed_text(const std::vector<std::string>& assumed) {
  std::string text = assumed.empty() ? "" : fmt::format("\n{}:\n", assumed_heading);
  for (const std::string& sentence : assumed) text += fmt::format("- {}\n", printable(sentence, sentence.size()));
  return text;
}

void print_warnings(const std::vector<std::string>& warnings, std::ostream& log) {
  for (const std::string& warning : warnings) log << "warning: " << printable(warning, warning.size()) << '\n';
}

}  // namespace gputwin::inline formats
