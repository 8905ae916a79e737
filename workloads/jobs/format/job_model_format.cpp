#include "workloads/jobs/format/job_model_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "workloads/jobs/job_model.hpp"
#include "workloads/training/format/training_format.hpp"
#include "workloads/training/plan_rules.hpp"

namespace gputwin::inline workloads {
namespace {

/// The job's GPUs are not known yet, so its plan is checked on that many of the first type that accepts it.
Training read_on_stand_in(const Field& field, const Cluster& cluster, int gpus) {
  std::string first_problem;
  for (int type = 0; type < std::ssize(cluster.gpu_types); ++type) {
    Cluster stand_in{.gpu_types = cluster.gpu_types, .calibration = cluster.calibration};
    stand_in.add_group({.name = "job", .count = gpus, .slots = {type}});
    try {
      return read_training(field, stand_in, GpuChoice::by_scheduler);
    } catch (const InputError& error) {
      if (first_problem.empty()) first_problem = error.what();
    }
  }
  const bool speaks_of_size = first_problem.find("the cluster has") != std::string::npos;
  throw InputError(first_problem + (speaks_of_size ? R"( (to a job, the cluster is its "gpus"))" : ""));
}

/// Gives the same plan with more replicas or a larger batch, if they divide.
std::optional<Training> resized(Training training, int dp, int batch) {
  Plan& plan = training.plan;
  const bool default_micro_batch = std::ranges::count(training.assumed, "micro_batch", &Assumption::key) > 0;
  if (default_micro_batch) training.micro_batch = std::gcd(training.micro_batch, batch / dp);
  const std::int64_t round = std::int64_t{dp} * training.micro_batch;
  if (!plan.grid || batch % round != 0 || dp % plan.ep != 0) return std::nullopt;
  const auto depth = static_cast<int>(plan.grid->stage_layers.size());
  if (batch / round % microbatch_round(plan.options(), depth) != 0) return std::nullopt;
  plan.grid->dp = dp;
  training.global_batch = batch;
  plan.pipelines = lay_out(*plan.grid, plan.cp, batch, training.micro_batch);
  return training;
}

/// A step at batch B is worth (B / B0) (phi + B0) / (phi + B) steps at B0, where phi is the gradient noise scale. The
/// second factor is the statistical efficiency of Pollux (Qiao et al., 2021).
double gain_of(double batch, double own_batch, double noise_scale) {
  return batch / own_batch * (noise_scale + own_batch) / (noise_scale + batch);
}

void add_elastic_forms(JobModel& model, const Job& job, int cluster_gpus) {
  const JobModel::Form given = model.forms.front();
  const int own_dp = given.training.plan.dp();
  const int replica = given.gpus / own_dp;
  const int most_dp = std::min(job.max_gpus, cluster_gpus) / replica;
  const int own_batch = given.training.global_batch;
  int dp = own_dp;
  while (dp < most_dp) {
    dp = std::min(2 * dp, most_dp);
    // A batch grows no faster than the GPUs: beyond that it would only add passes.
    const auto most_batch =
        std::min<std::int64_t>(std::max(own_batch, job.max_batch), std::int64_t{own_batch} * dp / own_dp);
    for (std::int64_t batch = own_batch; batch <= most_batch; batch *= 2) {
      if (auto training = resized(given.training, dp, static_cast<int>(batch))) {
        model.forms.push_back(
            {*std::move(training), dp * replica, gain_of(static_cast<double>(batch), own_batch, job.noise_scale)});
      }
    }
  }
}

}  // namespace

JobModelReader::SharedModel JobModelReader::read_new(const Field& field, const Job& job) const {
  if (const Field plan = field.object_at("plan"); plan.has("pipelines")) {
    plan.fail_at("pipelines", "the scheduler chooses a job's GPUs; describe the plan with tp, cp and pp");
  }
  const auto gpus = static_cast<int>(job.gpus);
  Training training = read_on_stand_in(field, cluster_, gpus);
  if (const auto used = std::ssize(training.plan.gpus()); used != gpus) {
    field.fail_at("plan",
                  fmt::format(R"(this uses {} GPUs and the job asks for {}; make its "gpus" agree)", used, gpus));
  }
  // These three belong to the job, and its model keeps none of them.
  SharedModel shared{.steps = training.steps, .checkpoint = training.checkpoint, .job_class = training.job_class};
  training.steps.reset();
  training.checkpoint.reset();
  training.job_class.clear();
  JobModel model{{{std::move(training), gpus}}};
  add_elastic_forms(model, job, cluster_.gpu_count());
  shared.model = std::make_shared<const JobModel>(std::move(model));
  return shared;
}

void JobModelReader::read(const Field& training, Job& job) {
  const std::string key = fmt::format("{} {} {} {} {} {}", job.gpus, job.max_gpus, job.max_batch, job.noise_scale,
                                      training.folder().string(), training.json().compact());
  auto found = models_.find(key);
  if (found == models_.end()) found = models_.emplace(key, read_new(training, job)).first;
  const SharedModel& shared = found->second;
  job.model = shared.model;
  if (job.steps == 0) job.steps = shared.steps.value_or(0);
  if (!job.checkpoint) job.checkpoint = shared.checkpoint;
  if (job.job_class.empty()) job.job_class = shared.job_class;
}

}  // namespace gputwin::inline workloads
