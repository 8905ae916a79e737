#include "workloads/training/compiler/wiring.hpp"

#include <algorithm>

#include "workloads/training/compiler/role.hpp"
#include "workloads/training/program.hpp"

namespace gputwin::inline workloads {

GpuGroups context_rings(const std::vector<GpuId>& gpus, int cp) {
  const int tp = static_cast<int>(gpus.size()) / cp;
  GpuGroups rings{Pattern::ring, cp};
  for (int rank = 0; rank < tp * cp; ++rank) rings.gpus.push_back(gpus[rank % cp * tp + rank / cp]);
  return rings;
}

Wiring::Wiring(const Training& training, const Cluster& cluster, Program& program)
    : training_(training), program_(program) {
  const Plan& plan = training.plan;
  for (int pipeline = 0; pipeline < plan.dp(); ++pipeline) {
    first_workers_.push_back(static_cast<int>(program.workers.size()));
    for (int stage = 0; stage < plan.pipelines[pipeline].depth(); ++stage) {
      program.workers.push_back({.pipeline = pipeline,
                                 .stage = stage,
                                 .gpus = plan.pipelines[pipeline].stages[stage].gpus,
                                 .channels = std::vector(slot::weights + 1, Worker::no_channel)});
      connect_within_stage(worker_of(pipeline, stage), cluster);
    }
    connect_stages(pipeline);
  }
  for (int stage = 0; plan.ep > 1 && stage < plan.pipelines.front().depth(); ++stage) connect_experts(stage);
}

int Wiring::tp_of(int worker) const {
  return static_cast<int>(program_.workers[worker].gpus.size()) / training_.plan.cp;
}

void Wiring::add_channel(Channel channel, const std::vector<int>& slots) {
  for (std::size_t i = 0; i < channel.workers.size(); ++i) {
    const int slot = slots[slots.size() == 1 ? 0 : i];
    std::vector<int>& channels = program_.workers[channel.workers[i]].channels;
    if (slot >= std::ssize(channels)) channels.resize(slot + 1, Worker::no_channel);
    channels[slot] = static_cast<int>(program_.channels.size());
  }
  program_.channels.push_back(std::move(channel));
}

GpuGroups Wiring::across(const std::vector<int>& workers, Pattern pattern) const {
  std::size_t widest = 0;
  for (const int worker : workers) widest = std::max(widest, program_.workers[worker].gpus.size());
  GpuGroups groups{pattern, static_cast<int>(workers.size())};
  for (std::size_t group = 0; group < widest; ++group) {
    for (const int worker : workers) {
      const auto& gpus = program_.workers[worker].gpus;
      groups.gpus.push_back(gpus[group * gpus.size() / widest]);
    }
  }
  return groups;
}

void Wiring::connect_within_stage(int worker, const Cluster& cluster) {
  const std::vector<GpuId>& gpus = program_.workers[worker].gpus;
  const int tp = tp_of(worker);
  const int cp = training_.plan.cp;
  if (tp > 1) add_channel({Stream::tensor, {Pattern::ring, tp, gpus}, {worker}}, {slot::tensor});
  if (cp > 1) add_channel({Stream::context, context_rings(gpus, cp), {worker}}, {slot::context});
  if (training_.model.sample_bytes().positive() && program_.workers[worker].stage == 0 &&
      cluster.group_of(gpus.front()).storage_bandwidth) {
    add_channel({Stream::input, {Pattern::storage, 1, gpus}, {worker}}, {slot::input});
  }
}

void Wiring::connect_stages(int pipeline) {
  const Plan& plan = training_.plan;
  const int depth = plan.pipelines[pipeline].depth();

  const auto connect = [&](const std::vector<int>& ends, const std::vector<int>& slots) {
    add_channel({Stream::pipeline, across(ends, Pattern::pairs), ends}, slots);
  };
  // With virtual stages the last stage feeds the first again.
  for (int stage = 0; stage < (plan.virtual_stages > 1 ? depth : depth - 1); ++stage) {
    const int earlier = worker_of(pipeline, stage);
    const int later = worker_of(pipeline, (stage + 1) % depth);
    connect({earlier, later}, {slot::activations_out, slot::activations_in});
    connect({later, earlier}, {slot::gradients_out, slot::gradients_in});
  }
  if (sums_tied_embeddings(training_, depth)) {
    const std::vector ends{worker_of(pipeline, 0), worker_of(pipeline, depth - 1)};
    add_channel({Stream::data, across(ends, Pattern::ring), ends}, {slot::tied_embeddings});
  }
}

void Wiring::connect_experts(int stage) {
  const Plan& plan = training_.plan;
  const auto workers_from = [&](int first, int count, int stride) {
    std::vector<int> workers(count);
    for (int i = 0; i < count; ++i) workers[i] = worker_of(first + i * stride, stage);
    return workers;
  };
  for (int first = 0; first < plan.dp(); first += plan.ep) {
    const auto workers = workers_from(first, plan.ep, 1);
    add_channel({Stream::expert, across(workers, Pattern::all_to_all), workers}, {slot::expert});
  }
  const int copies = plan.dp() / plan.ep;
  for (int first = 0; copies * plan.cp > 1 && first < plan.ep; ++first) {
    connect_copies(workers_from(first, copies, plan.ep), {slot::expert_weights});
  }
}

int Wiring::connect_copies(const std::vector<int>& workers, const std::vector<int>& slots) {
  const int cp = training_.plan.cp;
  int rings = 1;
  for (const int worker : workers) rings = std::max(rings, tp_of(worker));
  GpuGroups groups{Pattern::ring, static_cast<int>(workers.size()) * cp};
  for (int ring = 0; ring < rings; ++ring) {
    for (const int worker : workers) {
      const int tp = tp_of(worker);
      for (int part = 0; part < cp; ++part)
        groups.gpus.push_back(program_.workers[worker].gpus[part * tp + ring * tp / rings]);
    }
  }
  add_channel({Stream::data, std::move(groups), workers}, slots);
  return rings;
}

}  // namespace gputwin::inline workloads
