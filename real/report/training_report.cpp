#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/io/quantity_text.hpp"
#include "base/transformed.hpp"
#include "real/report/report.hpp"
#include "workloads/timeline/timeline_counters.hpp"
#include "workloads/training/compiler/compile.hpp"
#include "workloads/training/format/training_result_format.hpp"
#include "workloads/training/gpu_use.hpp"

namespace gputwin::real {
namespace {

class TrainingReporter {
 public:
  TrainingReporter(const Measurements& measured, const Training& training)
      : measured_(measured),
        training_(training),
        cluster_(measured.scenario.cluster),
        program_(compile(training, cluster_)),
        repeats_(measured.repeats(0)),
        step_time_(repeats_.median()),
        steps_(view_step(measured, program_, step_time_)) {}

  [[nodiscard]] Report write() const {
    Json ranks = Json::array();
    for (const int rank : measured_.ranks_in_gpu_order()) ranks.push(rank_json(rank));
    return {.result = {.figures = figures(),
                       .warnings = warnings(),
                       .measured = measured_.method().set("steps", repeats_.json()).set("ranks", ranks)},
            .timeline = timeline(),
            .details = rank_table()};
  }

 private:
  [[nodiscard]] TrainingResult figures() const {
    std::map<int, GpuTypeResult> types;
    for (std::size_t rank = 0; rank < steps_.size(); ++rank) {
      const GpuId gpu = measured_.placements[rank].gpu;
      const RankRecord& record = measured_.records[rank];
      GpuTypeResult& type = types[cluster_.gpus[gpu].type];
      ++type.gpus;
      type.time.add(steps_[rank].time);
      type.energy += record.sensors.power.value_or(Watts()) * step_time_;
      // One allocation stands for all the tensors.
      if (record.allocated > type.memory.buffers) {
        type.memory.buffers = record.allocated;
        type.fullest_gpu = cluster_.gpu_name(gpu);
      }
    }
    TrainingResult result = step_figures(training_, cluster_, program_, step_time_, types);
    const auto has_power = [](const RankRecord& record) { return record.sensors.power.has_value(); };
    result.measured = MeasuredStep{repeats_, std::ranges::all_of(measured_.records, has_power)};
    return result;
  }

  [[nodiscard]] Json rank_json(int rank) const {
    const RankRecord& record = measured_.records[rank];
    const TimeSplit& time = steps_[rank].time;
    const Sensors& sensors = record.sensors;
    Bytes transferred;
    for (const TransferRecord& transfer : record.log.transfers) transferred += transfer.bytes;
    return Json::object({{"rank", rank},
                         {"gpu", cluster_.gpu_name(measured_.placements[rank].gpu)},
                         {"compute_s", time.compute.value()},
                         {"communication_s", time.exposed().value()},
                         {"waiting_s", time.waiting.value()},
                         {"kernels", record.log.tally.kernels},
                         {"launches", record.log.tally.launches},
                         {"flops", record.log.tally.flops.value()},
                         {"traffic_bytes", record.log.tally.traffic.value()},
                         {"transfers", static_cast<std::int64_t>(record.log.transfers.size())},
                         {"transfer_bytes", transferred.value()},
                         {"allocated_bytes", record.allocated.value()},
                         {"power_w", sensors.power ? Json(sensors.power->value()) : Json()},
                         {"core_mhz", sensors.core_mhz},
                         {"memory_mhz", sensors.memory_mhz},
                         {"celsius", sensors.celsius},
                         {"throttled", sensors.throttled}});
  }

  [[nodiscard]] std::vector<int> ranks_shown(int most) const {
    const std::vector<int> all = measured_.ranks_in_gpu_order();
    return transformed(TimelineSize{most}.sample(all.size()), [&](std::size_t position) { return all[position]; });
  }

  [[nodiscard]] Timeline timeline() const {
    Timeline timeline{.gpus = static_cast<int>(steps_.size())};
    for (const int rank : ranks_shown(TimelineSize::usual_gpus)) timeline.tracks.push_back(steps_[rank].track);
    add_step_counters(timeline);
    return timeline;
  }

  [[nodiscard]] std::string rank_table() const {
    constexpr int most_rows = 16;
    constexpr std::string_view row = "{:<28}  {:>13}  {:>13}  {:>13}  {:>13}\n";
    const auto part = [this](Seconds time) { return part_of_step_text(time, step_time_); };
    std::string text = "\n" + fmt::format(row, "Device", "Compute", "Communication", "Waiting", "In compute");
    for (const int rank : ranks_shown(most_rows)) {
      const GpuId gpu = measured_.placements[rank].gpu;
      const TimeSplit& time = steps_[rank].time;
      text +=
          fmt::format(row, printable(cluster_.gpu_name(gpu) + " " + cluster_.type_of(gpu).name), part(time.compute),
                      part(time.exposed()), part(time.waiting),
                      time.compute.positive() ? to_text(measured_.records[rank].log.tally.flops / time.compute) : "");
    }
    if (steps_.size() > most_rows)
      text += fmt::format("These are {} of {} ranks; result.json has them all.\n", most_rows, steps_.size());
    return text + "\nThe step's kernels and messages ran on random data. No model was trained.\n";
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    constexpr double noisy_spread = 0.05;
    std::vector<std::string> warnings = measured_.warnings();
    if (repeats_.spread() > noisy_spread)
      warnings.emplace_back("the steps vary widely; stop other work on these machines, or raise --repeats");
    const auto has_fused_attention = [this](const RankPlacement& placement) {
      return training_.attention_on(cluster_.type_of(placement.gpu)) != Attention::standard;
    };
    if (measured_.options.backend == BackendKind::cuda && training_.model.transformer() != nullptr &&
        std::ranges::any_of(measured_.placements, has_fused_attention)) {
      warnings.emplace_back(
          R"(fused attention ran as tiles of products and softmax, which is slower than one kernel; "attention": "standard" runs as it is simulated)");
    }
    if (std::ranges::count(program_.channels, Stream::input, &Channel::stream) > 0)
      warnings.emplace_back("no samples were read from storage");
    if (!training_.layer_profile.empty()) warnings.emplace_back("layer_profile has no effect on a real run");
    return warnings;
  }

  const Measurements& measured_;
  const Training& training_;
  const Cluster& cluster_;
  Program program_;
  Repeats repeats_;
  Seconds step_time_;
  std::vector<RankStep> steps_;
};

}  // namespace

Report training_report(const Measurements& measured, const Training& training) {
  return TrainingReporter(measured, training).write();
}

}  // namespace gputwin::real
