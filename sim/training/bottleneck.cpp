#include "sim/training/bottleneck.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/io/quantity_text.hpp"

namespace gputwin::sim {
namespace {

struct Loss {
  Seconds time;
  Bottleneck bottleneck;
};

class BottleneckFinder {
 public:
  BottleneckFinder(const TrainingResult& result, const Plan& plan, const StepModel& model, const CriticalPath& path)
      : result_(result), plan_(plan), model_(model), path_(path), critical_type_(critical_type()) {}

  [[nodiscard]] Bottleneck find() const {
    constexpr double least_loss = 0.1;
    std::vector losses{slower_gpus(), waiting(), launch()};
    for (std::size_t stream = 0; stream < stream_names.size(); ++stream)
      losses.push_back(transfers(static_cast<Stream>(stream)));
    const Loss worst = std::ranges::max(losses, {}, &Loss::time);
    if (worst.time >= result_.step_time * least_loss) return worst.bottleneck;
    return {BottleneckKind::compute,
            fmt::format("the step is bound by compute, which is {} of its critical path", share(path_.time.compute))};
  }

 private:
  [[nodiscard]] std::string share(Seconds time) const { return percent_text(time / result_.step_time); }

  [[nodiscard]] const GpuType& type_of(const GpuTypeResult& type) const {
    return *std::ranges::find(model_.cluster->gpu_types, type.name, &GpuType::name);
  }

  /// Finds the type that has the most compute on the critical path.
  [[nodiscard]] const GpuTypeResult& critical_type() const {
    return *std::ranges::max_element(result_.gpu_types, {}, [&](const GpuTypeResult& type) {
      const auto index = &type_of(type) - model_.cluster->gpu_types.data();
      return path_.compute_by_type.at(std::min<std::size_t>(index, CriticalPath::gpu_types - 1));
    });
  }

  /// Gives "H100s", or the full name where two types are of one family.
  [[nodiscard]] std::string plural(const GpuTypeResult& type) const {
    const std::string& family = type_of(type).family;
    const auto relatives =
        std::ranges::count(result_.gpu_types, family, [&](const auto& other) { return type_of(other).family; });
    return (relatives > 1 ? type.name : family) + (type.gpus > 1 ? "s" : "");
  }

  [[nodiscard]] Loss slower_gpus() const {
    const GpuTypeResult& idlest =
        *std::ranges::max_element(result_.gpu_types, {}, [](const auto& type) { return type.time.waiting; });
    return {idlest.time.waiting - critical_type_.time.waiting,
            {BottleneckKind::slower_gpus,
             fmt::format("the {} {} {} of the step for the {}", plural(idlest), idlest.gpus > 1 ? "wait" : "waits",
                         share(idlest.time.waiting), plural(critical_type_))}};
  }

  [[nodiscard]] Loss waiting() const {
    const Seconds idle = critical_type_.time.waiting;
    const Pipeline& deepest = *std::ranges::max_element(plan_.pipelines, {}, &Pipeline::depth);
    // Waiting on the critical path, or within a stage, is for a slow GPU and not for the pipeline.
    double own_compute = 0;
    for (const GpuId gpu : plan_.gpus()) own_compute += model_.busy_shares[gpu] / result_.gpus;
    const Seconds for_slow_gpus = path_.time.waiting + critical_type_.time.compute * (1 / own_compute - 1);
    if (deepest.depth() == 1 || for_slow_gpus > idle / 2) {
      return {idle,
              {BottleneckKind::stragglers,
               fmt::format("the GPUs wait {} of the step for the slowest or most loaded among them", share(idle))}};
    }
    return {idle,
            {BottleneckKind::pipeline, fmt::format("the pipeline's bubble and uneven stages leave the {} idle for {} "
                                                   "of the step ({} stages, {} microbatch{})",
                                                   plural(critical_type_), share(idle), deepest.depth(),
                                                   deepest.microbatches(), deepest.microbatches() > 1 ? "es" : "")}};
  }

  [[nodiscard]] Loss launch() const {
    return {path_.time.launch,
            {BottleneckKind::launch, fmt::format("the GPUs wait {} of the step for the host to launch their kernels",
                                                 share(path_.time.launch))}};
  }

  [[nodiscard]] Loss transfers(Stream stream) const {
    const Seconds loss = path_.time.on(stream);
    if (stream == Stream::input) {
      return {loss, {BottleneckKind::storage, fmt::format("reading samples holds up {} of the step", share(loss))}};
    }
    // Transfers that were timed beforehand are not on the path one by one.
    const int longest = path_.longest_by_stream.at(static_cast<std::size_t>(stream)).channel;
    const auto channel = longest != Activity::none ? model_.channels.begin() + longest
                                                   : std::ranges::find(model_.channels, stream, &TimedChannel::stream);
    if (channel == model_.channels.end()) return {};
    return {
        loss,
        {BottleneckKind::communication, fmt::format("{} communication is {} of the critical path, limited by {}",
                                                    name_of(stream), share(loss), name_of(channel->route.tightest))}};
  }

  const TrainingResult& result_;
  const Plan& plan_;
  const StepModel& model_;
  const CriticalPath& path_;
  const GpuTypeResult& critical_type_;
};

}  // namespace

Bottleneck find_bottleneck(const TrainingResult& result, const Plan& plan, const StepModel& model,
                           const CriticalPath& path) {
  return BottleneckFinder(result, plan, model, path).find();
}

}  // namespace gputwin::sim
