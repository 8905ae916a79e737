#include "workloads/jobs/scheduling/type_choice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/io/quantity_text.hpp"
#include "hardware/mig.hpp"
#include "workloads/jobs/job_model.hpp"

namespace gputwin::inline workloads {
namespace {

TypeChoice::Options none(std::string obstacle) { return {.obstacle = std::move(obstacle)}; }

constexpr auto needs_whole_card = "it needs a whole card, and those that it may use are cut into MIG slices";

}  // namespace

TypeSet types_called(std::span<const std::string> names, GpuNames& known) {
  TypeSet types = 0;
  for (const std::string& name : names) {
    const std::vector<GpuNames::Match>& matches = known.matches(name);
    for (int type = 0; type < std::ssize(matches); ++type) {
      if (matches[type] != GpuNames::Match::none) types |= only_type(type);
    }
  }
  return types;
}

template <class Test>
TypeSet TypeChoice::those_of(TypeSet types, Test test) const {
  TypeSet found = 0;
  for (const int type : layout_.types_in(types)) {
    if (test(type)) found |= only_type(type);
  }
  return found;
}

TypeChoice::TypeChoice(const JobList& list, Speeds& speeds, const Layout& layout)
    : list_(list),
      speeds_(speeds),
      layout_(layout),
      cluster_(*layout.cluster),
      names_(cluster_),
      present_(those_of(~TypeSet{0}, [&](int type) { return layout.gpus_by_type[type] > 0; })),
      slices_(those_of(present_, [&](int type) { return cluster_.slice_kind(type) != nullptr; })) {
  for (const NodeGroup& group : cluster_.groups) {
    if (!group.mig || !group.mig->reconfigure) continue;
    for (const int type : group.slots) recut_slices_ |= only_type(type) & slices_;
  }
}

TypeSet TypeChoice::slices_of(TypeSet cards) const {
  return those_of(slices_, [&](int type) { return has_type(cards, cluster_.slice_kind(type)->card_type); });
}

TypeChoice::Options TypeChoice::options_by_name(const Job& job) {
  if (present_ == 0) return none("the cluster has no GPU");
  if (std::ranges::adjacent_find(job.resources, std::not_equal_to()) != job.resources.end()) {
    return none("it asks for more than one kind of GPU resource, and a pod can have only one");
  }
  const TypeSet offered = those_of(present_, [&](int type) {
    return job.resources.empty() || resource_of(type, cluster_) == job.resources.front();
  });
  if (offered == 0) return none(why_no_resource(job));
  const TypeSet named = job.gpu_types.empty() ? present_ : types_called(job.gpu_types, names_);
  const TypeSet of_named_cards = slices_of(named);
  const TypeSet recorded = types_called(job.recorded_on, names_) & slices_;
  const auto names = [&] { return printable(fmt::to_string(fmt::join(job.gpu_types, "|"))); };
  if (((named & present_) | of_named_cards) == 0) {
    return none(fmt::format(R"(the cluster has no GPU called "{}"; jobs.gpu_aliases maps a site's names)", names()));
  }
  if (((named | of_named_cards) & offered) == 0) {
    return none(fmt::format(R"(no GPU called "{}" is offered as "{}")", names(), printable(job.resources.front())));
  }

  // A job may have several slices, or a share of one, only if it asks for that very kind or had it when it was
  // recorded.
  const bool names_slice_resource = !job.resources.empty() && job.resources.front() != whole_gpu_resource;
  TypeSet asked = recorded & (named | of_named_cards);
  if (!job.gpu_types.empty()) asked |= named & slices_;
  if (names_slice_resource) asked |= (named | of_named_cards) & slices_;
  Options options{.wanted = (named & ~slices_) | asked};
  if (job.gpus == 1) {
    for (const auto& [name, speed] : job.speed)
      options.wanted |= types_called({&name, 1}, names_) & (named | of_named_cards) & slices_;
    if (job.gpu_memory.positive()) options.wanted |= named;
  }
  if (job.gpus == 1 || (job.gpus > 1 && !job.resources.empty())) {
    options.last_resort = (job.gpu_memory.positive() ? named | of_named_cards : named) & slices_ & ~options.wanted;
  }
  // NCCL does not run across slices.
  const TypeSet possible = job.model && job.gpus > 1 ? offered & ~slices_ : offered;
  options.wanted &= possible;
  options.last_resort &= possible;
  return (options.wanted | options.last_resort) == 0 ? none(needs_whole_card) : options;
}

TypeChoice::Options TypeChoice::options_for(JobId id) {
  const Job& job = list_.jobs[id];
  Options named = options_by_name(job);
  if (!named.obstacle.empty()) return named;
  const TypeSet roomy = those_of(named.wanted | named.last_resort,
                                 [&](int type) { return layout_.memory_by_type[type] >= job.gpu_memory; });
  if (roomy == 0) return none(fmt::format("no GPU that it may use has {} of memory", to_text(job.gpu_memory)));
  const auto gpus = static_cast<int>(std::ceil(job.gpus));
  // A training on more GPUs than there are is not worth timing.
  const TypeSet running = job.model && gpus > cluster_.gpu_count()
                              ? roomy
                              : those_of(roomy, [&](int type) { return speeds_.on_type(id, type, gpus) > 0; });
  if (running == 0) return none(why_no_speed(job, roomy));
  return {named.wanted & running, named.last_resort & running};
}

std::string TypeChoice::why_no_resource(const Job& job) const {
  std::set<std::string_view> offered;
  for (const int type : layout_.types_in(present_)) offered.insert(resource_of(type, cluster_));
  return fmt::format(R"(no node offers "{}"; the cluster has {})", printable(job.resources.front()),
                     fmt::join(offered, ", "));
}

std::string TypeChoice::why_no_speed(const Job& job, TypeSet types) {
  if (job.model) {
    const Training& training = job.model->forms.front().training;
    const auto has_precision = [&](int type) { return cluster_.gpu_types[type].supports(training.precision); };
    const auto runs = [&](int type) { return training.runs_on(cluster_.gpu_types[type]); };
    if (those_of(types, has_precision) == 0)
      return fmt::format("its training needs {}, which no GPU that it may use has", name_of(training.precision));
    if (those_of(types, runs) == 0)
      return fmt::format("its training needs {} attention, which no GPU that it may use has",
                         name_of(training.attention));
    return "its training does not fit in the memory of any GPU that it may use";
  }
  TypeSet listed = 0;
  for (const auto& [name, speed] : job.speed) listed |= speed > 0 ? types_called({&name, 1}, names_) : 0;
  if ((listed & present_) == 0 && slices_of(listed) != 0)
    return fmt::format(R"({}, for which it lists no "speed")", needs_whole_card);
  return R"(its "speed" is 0 or unlisted on every GPU that it may use)";
}

}  // namespace gputwin::inline workloads
