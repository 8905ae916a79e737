#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "workloads/training/format/training_result_format.hpp"

namespace gputwin::inline workloads {
namespace {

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

std::string throughput_text(const TrainingResult& result) {
  return fmt::format("{} {}/s", count_text(result.tokens_per_second.value_or(result.samples_per_second)),
                     result.tokens_per_second ? "tokens" : "samples");
}

std::string step_energy_text(const TrainingResult& result) {
  return fmt::format("{} a step, {} on average", to_text(result.energy), to_text(result.energy / result.step_time));
}

std::string measured_headline(const TrainingResult& result, const Repeats& repeats) {
  TextTable table("ll");
  table.add({"Step time",
             fmt::format("{} (median of {}; {} to {}, spread {:.1f}%)", to_text(result.step_time), repeats.times.size(),
                         to_text(repeats.least()), to_text(repeats.most()), 100 * repeats.spread())});
  table.add({"Throughput", throughput_text(result)});
  table.add({"Memory", to_text(result.peak_memory) + " allocated on the fullest device"});
  if (result.has_energy()) table.add({"Energy", step_energy_text(result) + ", GPUs only"});
  return table.text();
}

std::string predicted_headline(const TrainingResult& result, const Confidence& confidence) {
  TextTable table("ll");
  table.add(
      {"Step time", fmt::format("{} (likely {})", to_text(result.step_time), confidence.range_text(result.step_time))});
  table.add({"Throughput", fmt::format("{}, MFU {:.1f}%", throughput_text(result), 100 * result.mfu)});
  table.add({"Memory", memory_verdict(result, confidence)});
  table.add({"Energy", step_energy_text(result)});
  if (result.cost)
    table.add({"Cost", fmt::format("{} an hour", amount_text(*result.cost * (hours(1) / result.step_time)))});
  if (result.whole_run) add_whole_run(*result.whole_run, table);
  table.add({"Bottleneck", result.bottleneck.sentence});
  return table.text();
}

std::string time_table(const TrainingResult& result) {
  TextTable table("lrrrr");
  table.add({"Time", "Compute", "Communication", "Waiting", "Host"});
  const auto part = [&](Seconds spent) { return part_of_step_text(spent, result.step_time); };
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

}  // namespace

std::string part_of_step_text(Seconds part, Seconds step_time) {
  return fmt::format("{} {:>4}", to_text(part), percent_text(part / step_time));
}

std::string misfit_text(const TrainingResult& result, const Confidence& confidence) {
  if (result.fits) return "";
  std::string text;
  for (const GpuTypeResult& type : result.gpu_types) {
    if (type.fits()) continue;
    text += fmt::format("DOES NOT FIT: {} ({}) needs {} and has {}.\n", printable(type.fullest_gpu),
                        printable(type.name), need_text(type, confidence), to_text(type.usable_memory));
  }
  return text + "`gputwin plan` searches for a plan that fits.\n\n";
}

std::string summarize(const TrainingResult& result, const Confidence& confidence) {
  if (result.measured) return measured_headline(result, result.measured->repeats);
  // A step that does not fit never ends, so it has no speed, length or cost.
  if (!result.fits) return memory_table(result);
  return predicted_headline(result, confidence) + "\n" + time_table(result) + "\n" + memory_table(result);
}

}  // namespace gputwin::inline workloads
