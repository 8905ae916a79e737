#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "workloads/replay/replay_format.hpp"

namespace gputwin::inline workloads {
namespace {

Json write_time(const std::optional<Seconds>& time) { return time ? Json(time->value()) : Json(); }

}  // namespace

void add_figures(Json& json, const ReplayResult& result, const Confidence& /*confidence*/) {
  Json parts = Json::object();
  for (std::size_t i = 0; i < result.parts.size(); ++i)
    parts.set(std::string(replay_part_names.at(i)) + "_s", result.parts.at(i).value());
  Json ranks = Json::array();
  for (const ReplayResult::Rank& rank : result.by_rank) {
    ranks.push(Json::object({{"rank", rank.rank},
                             {"traced_rank", rank.traced_rank},
                             {"gpu", rank.gpu},
                             {"gpu_type", rank.gpu_type},
                             {"step_time_s", rank.step_time.value()},
                             {"measured_step_time_s", write_time(rank.measured_step_time)}}));
  }
  json.set("step_time_s", result.step_time.value())
      .set("measured_step_time_s", write_time(result.measured_step_time))
      .set("retimed_share", result.retimed_share())
      .set("critical_path", std::move(parts))
      .set("steps", result.steps)
      .set("ranks", result.ranks)
      .set("recorded_ranks", result.recorded_ranks)
      .set("traced_ranks", result.traced_ranks)
      .set("recorded_gpu", result.recorded_gpu.empty() ? Json() : Json(result.recorded_gpu))
      .set("modelled_transfers", result.modelled_transfers)
      .set("kept_transfers", result.kept_transfers)
      .set("by_rank", std::move(ranks));
}

std::string summarize(const ReplayResult& result, const Confidence& /*confidence*/) {
  TextTable headline("ll");
  const std::optional<Seconds>& measured = result.measured_step_time;
  headline.add({"Step time", to_text(result.step_time) +
                                 (measured ? fmt::format(" ({:+.1f}% on the recorded {})",
                                                         100 * (result.step_time / *measured - 1), to_text(*measured))
                                           : "")});
  headline.add(
      {"Recorded",
       fmt::format("{} on {}{}, {} traced", counted(result.steps, "step"), counted(result.recorded_ranks, "rank"),
                   result.recorded_gpu.empty() ? "" : " of " + result.recorded_gpu, result.traced_ranks)});
  headline.add(
      {"Re-timed",
       fmt::format("{} of the step, and {} of {}; the rest is kept as recorded", percent_text(result.retimed_share()),
                   grouped_text(static_cast<double>(result.modelled_transfers)),
                   counted(static_cast<double>(result.modelled_transfers + result.kept_transfers), "transfer"))});
  constexpr auto labels = std::to_array<std::string_view>(
      {"Kernels, scaled to these GPUs", "Transfers, timed by the model", "Kernels, as recorded",
       "Transfers, as recorded", "Waits for untraced ranks, as recorded", "Host and other pauses, as recorded"});
  static_assert(labels.size() == replay_part_names.size());
  TextTable path("lrr");
  path.add({"Critical path", "Time", "Share"});
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Seconds time = result.parts.at(i);
    if (time > result.step_time * 1e-9)
      path.add({std::string(labels.at(i)), to_text(time), percent_text(time / result.step_time)});
  }
  return headline.text() + "\n" + path.text();
}

}  // namespace gputwin::inline workloads
