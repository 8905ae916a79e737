// Adaptive GPU allocation, after Fujitsu's description. It knows whether a job can run on CPUs, but not how fast: it
// times some mini-batches on each, and lends the GPUs to the jobs for which that shortens the total time.

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "workloads/jobs/policies/policies.hpp"
#include "workloads/jobs/scheduling/draft.hpp"
#include "workloads/jobs/scheduling/queue.hpp"

namespace gputwin::inline workloads {
namespace {

struct AdaptiveSettings {
  int probe_steps = 10;
};

/// A job's work in its present phase, and its measured speeds.
struct Prospect {
  Seconds work;
  double on_cpu = 0;
  double on_gpu = 0;
};

Seconds saving_on_gpu(const Prospect& job) { return job.work / job.on_cpu - job.work / job.on_gpu; }

/// The sum of both jobs' finishing times, if `first` has the GPU from `delay` on and then hands it to `second`.
Seconds total_time(const Prospect& first, const Prospect& second, Seconds delay, Seconds switch_cost) {
  const Seconds handover = delay + first.work / first.on_gpu;
  const Seconds left = std::max(Seconds(), second.work - (handover - delay) * second.on_cpu);
  return handover + std::min(delay + second.work / second.on_cpu, handover + switch_cost + left / second.on_gpu);
}

class AdaptiveGpu final : public Policy {
 public:
  AdaptiveGpu(const Site& site, Placement& placement)
      : site_(site), settings_(site.settings()), placement_(placement) {}

  Decisions decide(const View& view) override {
    Draft draft(view, site_, placement_);
    Turn turn{view, draft};
    for (const JobId job : view.ended()) tracks_.erase(job);
    for (const JobId job : view.joined()) enqueue(job, view);
    for (const JobId job : view.running()) follow(job, turn);
    start_waiting(turn);
    for (const JobId job : contenders(turn)) contend(job, turn);
    Decisions decisions = draft.decisions();
    for (const auto& [job, allocation] : decisions.starts) tracks_.at(job).moved_at = turn.remaining(job);
    for (const auto& [job, allocation] : decisions.starts) probe_if_unknown(job, turn, restart_cost(job, view));
    for (const JobId job : turn.new_phases) probe_if_unknown(job, turn, Seconds());
    for (const auto& [job, remaining] : turn.alarms) decisions.alarms.push_back({job, remaining});
    for (const auto& [job, remaining] : turn.setbacks) decisions.setbacks.push_back({job, remaining});
    decisions.wake_at = turn.next_deadline;
    return decisions;
  }

 private:
  struct Probe {
    Seconds start;
    /// The work left as it begins and as it ends.
    Seconds from;
    Seconds until;
    Seconds deadline;
  };
  struct Track {
    /// 0 until measured.
    double on_cpu = 0;
    double on_gpu = 0;
    std::optional<Probe> probe;
    /// The work that was left when it last moved.
    Seconds moved_at;
    bool queued = false;
    bool wants_gpus = true;
  };
  /// One decision.
  struct Turn {
    const View& view;
    Draft& draft;
    std::map<JobId, Seconds> alarms;
    std::vector<JobId> new_phases;
    /// An earlier job waits for the free GPUs.
    bool promised = false;
    /// The search for a lender is costly, so it ends after so many contenders found none.
    std::size_t refusals = 0;
    /// These jobs give up an unfinished mini-batch, and have so much work left again.
    std::map<JobId, Seconds> setbacks;
    Seconds next_deadline = Seconds::unlimited();

    [[nodiscard]] Seconds remaining(JobId job) const {
      const auto setback = setbacks.find(job);
      return setback == setbacks.end() ? view.progress(job).remaining : setback->second;
    }
  };

  static constexpr std::int64_t assumed_steps = 1000;
  static constexpr std::size_t most_contenders = 16;
  /// A job within this part of a mini-batch's end is there.
  static constexpr double rounding = 1e-6;
  /// Below this speed a place is certain to be a poor one for the job.
  static constexpr double slow = 0.5;

  /// Its CPUs and memory without its GPUs, on as few nodes as hold them; nothing if none do.
  [[nodiscard]] std::optional<Demand> on_cpus(JobId job) const {
    Demand demand = site_.demand(job);
    if (demand.gpus == 0) return demand;
    const int most_nodes = demand.nodes > 0 ? demand.nodes : demand.gpus;
    for (demand.nodes = std::max(1, demand.nodes); demand.nodes <= most_nodes; ++demand.nodes) {
      if (site_.empty().fits(demand.hosts_alone())) return demand.hosts_alone();
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_flexible(JobId job) const {
    return site_.demand(job).gpus > 0 && site_.job(job).cpu_speed() > 0;
  }
  [[nodiscard]] static bool has_gpus(const Allocation* held) { return held != nullptr && !held->gpus.empty(); }

  [[nodiscard]] Demand demand_to_start(JobId job) const {
    const bool needs_gpus = tracks_.at(job).wants_gpus && !is_flexible(job);
    return needs_gpus ? site_.demand(job) : on_cpus(job).value_or(site_.demand(job));
  }

  [[nodiscard]] Seconds batch_of(JobId job) const {
    const Job& given = site_.job(job);
    return given.work() / static_cast<double>(given.steps > 0 ? given.steps : assumed_steps);
  }

  /// A probe is looked at this often, and ends if the job has run below `slow`. By then a job that is faster has done a
  /// mini-batch. The least length keeps a program's start from passing for its speed.
  [[nodiscard]] Seconds patience_with(JobId job) const {
    constexpr Seconds least(60);
    return std::max(least, batch_of(job) / slow);
  }

  [[nodiscard]] Seconds restart_cost(JobId job, const View& view) const {
    if (view.allocation(job) != nullptr) return settings_.migration_cost;
    return view.progress(job).restarts > 0 ? settings_.preemption_cost : settings_.start_cost;
  }

  [[nodiscard]] Prospect prospect_of(JobId job, const View& view) const {
    const Seconds remaining = view.progress(job).remaining;
    return {remaining - site_.job(job).phase_at(remaining).second, tracks_.at(job).on_cpu, tracks_.at(job).on_gpu};
  }

  void enqueue(JobId job, const View& view) {
    Track& track = tracks_[job];
    if (std::exchange(track.queued, true)) return;
    track.probe.reset();
    track.wants_gpus = site_.job(job).phase_at(view.progress(job).remaining).first;
    queue_.add({.job = job, .rank = view.now().value()}, demand_to_start(job));
  }

  static void release_gpus(JobId job, Draft& draft) {
    Allocation hosts{.hosts = draft.allocation(job)->hosts};
    draft.stop(job);
    draft.start(job, std::move(hosts));
  }

  /// Notes the speed that the job's probe found, if that has ended.
  bool read_probe(JobId job, const View& view) {
    Track& track = tracks_.at(job);
    if (!track.probe) return false;
    Probe& probe = *track.probe;
    const Seconds remaining = view.progress(job).remaining;
    if (remaining > probe.until && view.now() < probe.deadline) return false;
    const double speed = (probe.from - remaining) / (view.now() - probe.start);
    if (remaining > probe.until && (speed <= 0 || speed > slow - rounding)) {
      probe.deadline = view.now() + patience_with(job);
      return false;
    }
    (has_gpus(view.allocation(job)) ? track.on_gpu : track.on_cpu) = speed;
    track.probe.reset();
    return true;
  }

  /// A job that moves within a mini-batch begins it again.
  void drop_batch(JobId job, Turn& turn) const {
    const Job& given = site_.job(job);
    const Seconds remaining = turn.view.progress(job).remaining;
    const Seconds before =
        std::min(batch_of(job) * std::ceil(remaining / batch_of(job) - rounding), tracks_.at(job).moved_at);
    if (before > remaining && given.phase_at(before) == given.phase_at(remaining)) turn.setbacks[job] = before;
  }

  /// Whether the rest of the job's mini-batch would take longer on its CPUs than a whole one on a GPU, and than the
  /// policy waits for a slow one.
  [[nodiscard]] bool is_stuck(JobId job, const View& view) const {
    const Track& track = tracks_.at(job);
    const double batches = view.progress(job).remaining / batch_of(job);
    const Seconds rest = batch_of(job) * (batches - std::ceil(batches - rounding) + 1) / track.on_cpu;
    return rest > patience_with(job) && (track.on_gpu == 0 || rest > batch_of(job) / track.on_gpu);
  }

  /// Acts on a probe that has ended, and on a change of phase.
  void follow(JobId job, Turn& turn) {
    Track& track = tracks_.at(job);
    const Seconds remaining = turn.view.progress(job).remaining;
    const bool on_gpus = has_gpus(turn.view.allocation(job));
    const bool was_probed = read_probe(job, turn.view);
    if (track.probe) turn.next_deadline = std::min(turn.next_deadline, track.probe->deadline);
    const bool wants_gpus = site_.job(job).phase_at(remaining).first;
    if (was_probed && on_gpus && wants_gpus &&
        saving_on_gpu(prospect_of(job, turn.view)) + settings_.migration_cost < Seconds()) {
      release_gpus(job, turn.draft);
      drop_batch(job, turn);
    }
    if (std::exchange(track.wants_gpus, wants_gpus) == wants_gpus || site_.demand(job).gpus == 0) return;
    if (!wants_gpus) {
      if (on_gpus) release_gpus(job, turn.draft);
    } else if (is_flexible(job)) {
      turn.new_phases.push_back(job);
    } else if (!on_gpus) {
      turn.draft.stop(job);
      enqueue(job, turn.view);
    }
  }

  void start_waiting(Turn& turn) {
    for (Queue::Walk walk = Queue::Walk(queue_); !walk.done();) {
      const JobId job = walk.job();
      const Demand demand = demand_to_start(job);
      if ((demand.gpus == 0 || !turn.promised) && turn.draft.try_start(job, demand)) {
        tracks_.at(job).queued = false;
        walk.remove();
      } else {
        turn.promised = turn.promised || demand.gpus > 0;
        walk.skip_lane();
      }
    }
  }

  void probe_if_unknown(JobId job, Turn& turn, Seconds delay) {
    Track& track = tracks_.at(job);
    const double known = has_gpus(turn.draft.allocation(job)) ? track.on_gpu : track.on_cpu;
    if (!is_flexible(job) || !track.wants_gpus || track.probe || known > 0) return;
    const Seconds remaining = turn.remaining(job);
    const int steps = site_.policy_settings<AdaptiveSettings>().probe_steps;
    const Seconds until = std::max(remaining - batch_of(job) * steps, site_.job(job).phase_at(remaining).second);
    const Seconds start = turn.view.now() + delay;
    track.probe = {start, remaining, until, start + patience_with(job)};
    turn.alarms[job] = until;
    turn.next_deadline = std::min(turn.next_deadline, track.probe->deadline);
  }

  /// Whether the job is between two mini-batches, and has done one since it moved. If not, it will be looked at then.
  bool may_move(JobId job, Turn& turn) const {
    const Seconds remaining = turn.view.progress(job).remaining;
    const double batches = remaining / batch_of(job);
    const bool between = std::abs(batches - std::round(batches)) < rounding && remaining < tracks_.at(job).moved_at;
    if (between || std::ranges::count(turn.new_phases, job) > 0) return true;
    turn.alarms[job] = batch_of(job) * std::max(0.0, std::ceil(batches - rounding) - 1);
    return false;
  }

  /// Whether the job ran before this decision, as it still does, and has been timed there.
  [[nodiscard]] bool is_settled(JobId job, const Turn& turn) const {
    const Track& track = tracks_.at(job);
    return track.on_cpu > 0 && track.wants_gpus && !track.probe &&
           turn.draft.allocation(job) == turn.view.allocation(job);
  }

  /// The jobs on CPUs: first the one for which a GPU was vacated, then those not yet timed on one, then by speed-up.
  [[nodiscard]] std::vector<JobId> contenders(const Turn& turn) const {
    std::vector<JobId> jobs;
    std::ranges::copy_if(turn.view.running(), std::back_inserter(jobs),
                         [&](JobId job) { return is_settled(job, turn) && !has_gpus(turn.view.allocation(job)); });
    std::ranges::sort(jobs, {}, [&](JobId job) {
      const Track& track = tracks_.at(job);
      return std::tuple(job != heir_, track.on_gpu > 0, -track.on_gpu / track.on_cpu, job);
    });
    return jobs;
  }

  /// The holder whose GPUs would do, and from which it gains most to take them. To be timed, it borrows from the one
  /// that loses least.
  [[nodiscard]] std::optional<JobId> lender_for(JobId job, Pool pool, const Turn& turn) const {
    const Prospect own = prospect_of(job, turn.view);
    const Seconds cost = settings_.migration_cost;
    std::optional<JobId> lender;
    double best = 0;
    for (const JobId holder : turn.view.running()) {
      if (!has_gpus(turn.view.allocation(holder)) || !is_settled(holder, turn)) continue;
      const Prospect other = prospect_of(holder, turn.view);
      const double merit = own.on_gpu == 0
                               ? other.on_cpu / other.on_gpu
                               : total_time(other, own, {}, cost) / total_time(own, other, cost, cost) - (1 + 1e-9);
      if (merit <= best) continue;
      Allocation gpus = *turn.view.allocation(holder);
      gpus.hosts.clear();
      pool.give_back(gpus);
      if (pool.fits(site_.demand(job))) std::tie(lender, best) = std::pair(holder, merit);
      pool.take(gpus);
    }
    return lender;
  }

  void contend(JobId job, Turn& turn) {
    const Prospect own = prospect_of(job, turn.view);
    const bool gains = own.on_gpu == 0 || saving_on_gpu(own) > settings_.migration_cost;
    if (heir_ == job) heir_.reset();
    if (!gains || turn.promised || turn.refusals == most_contenders) return;
    Pool pool = turn.draft.pool();
    pool.give_back(*turn.view.allocation(job));
    if (!pool.fits(site_.demand(job))) {
      const auto lender = lender_for(job, std::move(pool), turn);
      turn.refusals += lender ? 0 : 1;
      if (!lender || !may_move(*lender, turn)) return;
      release_gpus(*lender, turn.draft);
    }
    const bool stuck = is_stuck(job, turn.view);
    if (stuck) drop_batch(job, turn);
    if (stuck || may_move(job, turn)) {
      turn.draft.stop(job);
      turn.draft.try_start(job);
    } else {
      heir_ = job;
      turn.promised = true;
    }
  }

  const Site& site_;
  const Scheduler& settings_;
  Placement& placement_;
  Queue queue_;
  std::map<JobId, Track> tracks_;
  /// The job that takes the free GPUs at the end of its mini-batch.
  std::optional<JobId> heir_;
};

}  // namespace

PolicyEntry adaptive_gpu_policy() {
  return {.name = "adaptive-gpu",
          .summary = "Times each job on CPUs and on a GPU, and lends GPUs where they save most",
          .make = construct_policy<AdaptiveGpu>,
          .shares_time = true,
          .abilities = {.moves_jobs_to_cpus = true},
          .keys = policy_keys(Key("probe_steps", &AdaptiveSettings::probe_steps, takes::integer(1, 1'000'000),
                                  "Under adaptive-gpu, so many mini-batches are timed on each kind of processor."))};
}

}  // namespace gputwin::inline workloads
