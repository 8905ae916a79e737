#include "workloads/model/experts.hpp"

namespace gputwin::inline workloads {
namespace {

DenseMlp one_expert(const Experts& experts) { return {experts.width, experts.replaced.activation}; }
DenseMlp shared_expert(const Experts& experts) { return {experts.shared_width, experts.replaced.activation}; }

}  // namespace

ParameterCounts Experts::parameters(const Trunk& trunk) const {
  ParameterCounts counts = shared_width > 0 ? shared_expert(*this).parameters(trunk) : ParameterCounts();
  const double router = 1.0 * count * trunk.hidden;
  counts.dense += router;
  counts.experts = count * one_expert(*this).parameters(trunk).dense;
  return counts;
}

ForwardFlops Experts::flops(const Trunk& trunk, double tokens) const {
  return {.weights = shared_expert(*this).flops(trunk, tokens).weights +
                     one_expert(*this).flops(trunk, tokens * per_token).weights};
}

void Experts::record(const Trunk& trunk, Tape& tape) const {
  const PassShape& pass = tape.pass();
  // A rank routes the tokens that it holds, but sorts those of all the tensor-parallel ranks.
  const Bytes routed = trunk.residual(pass) * per_token;
  const Bytes sorted = routed * (trunk.hidden_tensor(pass) / trunk.residual(pass));
  const Ops exchange = pass.ep > 1 ? blocking({slot::expert, CollectiveOp::all_to_all, routed}) : Ops();
  if (shared_width > 0) shared_expert(*this).record(trunk, tape);
  tape.linear({.name = "router", .shape = {trunk.own_tokens(pass), 1.0 * count, 1.0 * trunk.hidden}, .precise = true});
  tape.elementwise("route", 2 * routed, 8);
  tape.add(exchange, exchange);
  tape.elementwise("sort by expert", 2 * sorted, 2);
  one_expert(*this).record(trunk, tape, {.mlps = 1.0 * count / pass.ep, .copies = 1.0 * per_token, .adapted = false});
  tape.elementwise("sort by token", 2 * sorted, 2);
  tape.add(exchange, exchange);
  tape.elementwise("combine", 2 * routed, 2);
  tape.keep(2 * routed);
}

}  // namespace gputwin::inline workloads
