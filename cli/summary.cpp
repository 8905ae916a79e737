#include "cli/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "cli/description.hpp"
#include "cli/jobs_summary.hpp"
#include "cli/replay_summary.hpp"

namespace gputwin::cli {
namespace {

std::string range_text(Seconds time, const Confidence& confidence) {
  return fmt::format("{} to {}", to_text(time * confidence.low), to_text(time * confidence.high));
}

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

std::string need_text(const GpuTypeResult& type, const Confidence& confidence) {
  const Bytes need = type.memory.total();
  return fmt::format("{} (likely {} to {})", to_text(need), to_text(need * confidence.memory_low),
                     to_text(need * confidence.memory_high));
}

std::string memory_verdict(const TrainingResult& result, const Confidence& confidence) {
  const GpuTypeResult tightest = std::ranges::max(
      result.gpu_types, {}, [](const GpuTypeResult& type) { return type.memory.total() / type.usable_memory; });
  const bool has_room = tightest.memory.total() * confidence.memory_high <= tightest.usable_memory;
  return fmt::format("fits: {} of {} on the fullest {}{}", need_text(tightest, confidence),
                     to_text(tightest.usable_memory), tightest.name, has_room ? "" : ", so it may run out");
}

/// The text is empty unless this is a training step that does not fit.
std::string misfit_text(const Result& result) {
  const auto* training = std::get_if<TrainingResult>(&result.figures);
  if (training == nullptr || training->fits) return "";
  std::string text;
  for (const GpuTypeResult& type : training->gpu_types) {
    if (type.fits()) continue;
    text += fmt::format("DOES NOT FIT: {} ({}) needs {} and has {}.\n", printable(type.fullest_gpu),
                        printable(type.name), need_text(type, result.confidence), to_text(type.usable_memory));
  }
  return text + "`gputwin plan` searches for a plan that fits.\n\n";
}

void add_whole_run(const WholeRun& run, TextTable& table) {
  table.add(
      {"Whole run", fmt::format("{} for {}, {}{}", to_text(run.time), counted(static_cast<double>(run.steps), "step"),
                                to_text(run.energy), run.cost ? ", costs " + amount_text(*run.cost) : "")});
  std::vector<std::string> losses;
  if (run.checkpoint_time.positive()) losses.push_back(to_text(run.checkpoint_time) + " in checkpoints");
  if (run.expected_failures > 0) {
    losses.push_back(fmt::format("{} lost to {} expected failures", to_text(run.failure_time),
                                 run.expected_failures < 100 ? fmt::format("{:.2g}", run.expected_failures)
                                                             : grouped_text(run.expected_failures)));
  }
  if (!losses.empty()) table.add({"", fmt::format("with {}", fmt::join(losses, " and "))});
}

std::string headline(const TrainingResult& result, const Confidence& confidence) {
  TextTable table("ll");
  table.add({"Step time",
             fmt::format("{} (likely {})", to_text(result.step_time), range_text(result.step_time, confidence))});
  table.add({"Throughput", fmt::format("{} {}/s, MFU {:.1f}%",
                                       count_text(result.tokens_per_second.value_or(result.samples_per_second)),
                                       result.tokens_per_second ? "tokens" : "samples", 100 * result.mfu)});
  table.add({"Memory", memory_verdict(result, confidence)});
  table.add({"Energy", fmt::format("{} a step, {} on average", to_text(result.energy),
                                   to_text(result.energy / result.step_time))});
  if (result.cost)
    table.add({"Cost", fmt::format("{} an hour", amount_text(*result.cost * (hours(1) / result.step_time)))});
  if (result.whole_run) add_whole_run(*result.whole_run, table);
  table.add({"Bottleneck", result.bottleneck.sentence});
  return table.text();
}

std::string time_table(const TrainingResult& result) {
  TextTable table("lrrrr");
  table.add({"Time", "Compute", "Communication", "Waiting", "Host"});
  const auto part = [&](Seconds spent) {
    return fmt::format("{} {:>4}", to_text(spent), percent_text(spent / result.step_time));
  };
  for (const GpuTypeResult& type : result.gpu_types) {
    table.add({type.name, part(type.time.compute), part(type.time.exposed()), part(type.time.waiting),
               part(type.time.launch)});
  }
  return table.text();
}

std::string memory_table(const TrainingResult& result) {
  TextTable table("lrrrrrrr");
  table.add({"Memory, GiB", "Weights", "Gradients", "Optimizer", "Activations", "Buffers", "Total", "Usable"});
  const auto size = [](Bytes bytes) { return fmt::format("{:.1f}", bytes / gibibytes(1)); };
  for (const GpuTypeResult& type : result.gpu_types) {
    const MemoryUse& use = type.memory;
    table.add({type.name, size(use.weights), size(use.gradients), size(use.optimizer), size(use.activations),
               size(use.buffers), size(use.total()), size(type.usable_memory)});
  }
  return table.text();
}

/// A step that does not fit never ends, so it has no speed, length or cost.
std::string figures_text(const TrainingResult& result, const Confidence& confidence) {
  if (!result.fits) return memory_table(result);
  return headline(result, confidence) + "\n" + time_table(result) + "\n" + memory_table(result);
}

std::string figures_text(const CollectiveResult& result, const Confidence& confidence) {
  TextTable table("rrrrll");
  table.add({"Size", "Time", "Likely", "Bus bandwidth", "Algorithm", "Protocol"});
  for (const CollectivePoint& point : result.points) {
    table.add({to_text(point.bytes), to_text(point.time), range_text(point.time, confidence),
               to_text(point.bus_bandwidth), std::string(name_of(point.algorithm)),
               std::string(name_of(point.protocol))});
  }
  return table.text();
}

std::string figures_text(const JobsResult& result, const Confidence& /*confidence*/) { return summarize(result); }
std::string figures_text(const ReplayResult& result, const Confidence& /*confidence*/) { return summarize(result); }

}  // namespace

std::string assumed_text(const std::vector<std::string>& assumed) {
  std::string text = assumed.empty() ? "" : "\nAssumed, because nobody stated it:\n";
  for (const std::string& sentence : assumed) text += fmt::format("- {}\n", printable(sentence, sentence.size()));
  return text;
}

std::string summarize(const Result& result) {
  std::string text =
      std::visit([&](const auto& figures) { return figures_text(figures, result.confidence); }, result.figures);
  if (!result.sources.empty()) text += "\n" + sources_text(result.sources);
  text += assumed_text(result.assumed);
  if (!result.confidence.unvalidated.empty() && misfit_text(result).empty()) {
    const std::string reasons = fmt::format("{}", fmt::join(result.confidence.unvalidated, ", "));
    text += fmt::format("\nNot validated against measurements, so the range is wider: {}.\n",
                        printable(reasons, reasons.size()));
  }
  return text;
}

std::string summarize(const Scenario& scenario, const Result& result) {
  return misfit_text(result) + describe_workload(scenario) + "\n" + summarize(result);
}

}  // namespace gputwin::cli
