#include "workloads/model/grouped_attention.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gputwin::inline workloads {
namespace {

double qkv_width(const GroupedAttention& attention) {
  return (attention.heads + 2.0 * attention.kv_heads) * attention.head_dim;
}

double query_width(const GroupedAttention& attention) { return 1.0 * attention.heads * attention.head_dim; }

/// Gives the mean number of keys that a query attends to. Under a causal mask, query i of s sees min(i, w) keys of a
/// window of w, which is w - w^2 / 2s on average.
double keys_attended(const GroupedAttention& attention, bool causal, double sequence) {
  const auto within = [&](double window) { return causal ? window - window * window / (2 * sequence) : window; };
  if (attention.window == 0) return within(sequence);
  return std::lerp(within(std::min<double>(attention.window, sequence)), within(sequence), attention.full_share);
}

struct AttentionKernels {
  Ops forward;
  Ops backward;
};

/// FlashAttention reads and writes no scores, and computes them again in the backward pass (Dao 2023, section 4.1).
/// `traffic` is that of the queries, keys, values and outputs.
AttentionKernels flash_attention(const GemmShape& to_scores, double keys, Bytes traffic, const PassShape& pass) {
  const Kernel forward{.name = "attention",
                       .kind = KernelKind::flash_attention,
                       .precision = pass.working(),
                       .shape = to_scores,
                       .flops = forward_attention_products * to_scores.flops() * (keys / to_scores.n),
                       .traffic = traffic,
                       .launches = pass.cp,
                       .products = forward_attention_products};
  constexpr double growth = 1.0 * backward_attention_products / forward_attention_products;
  Kernel backward = forward;
  backward.flops *= growth;
  backward.traffic *= growth;
  backward.products = backward_attention_products;
  return {{forward}, {backward}};
}

double score_count(const GemmShape& to_scores) { return to_scores.m * to_scores.n * to_scores.batch; }

/// Softmax and dropout each read and write the scores, and dropout also has a mask of one byte.
AttentionKernels standard_attention(const GemmShape& to_scores, const PassShape& pass) {
  const GemmShape from_scores = input_gradient_of(to_scores);
  const auto product = [&](const GemmShape& shape) { return gemm_kernel("attention", shape, pass.working()); };
  // Megatron's fused kernel takes heads four at a time. Without it the scores are scaled, masked, and cast to fp32
  // and back, each by a kernel of its own.
  const bool fused = pass.fused_softmax && std::fmod(to_scores.batch, 4) == 0;
  const double separate_kernels = fused ? 0 : 4;
  const auto softmax = [&](double sweeps) {
    const Bytes per_score = pass.element() * (sweeps + 2 * separate_kernels) + Bytes(1);
    return memory_kernel("softmax", per_score * score_count(to_scores), fused ? 2 : 10, KernelKind::softmax);
  };
  const Kernel gradient = product(weight_gradient_of(from_scores));
  return {{product(to_scores), softmax(4), product(from_scores)},
          {product(to_scores), gradient, softmax(5), product(from_scores), gradient}};
}

/// The backward pass needs the outputs of softmax and of dropout, and dropout's mask: 5 bytes a score in 16 bits
/// (Korthikanti et al. 2022, section 4.1). Selective recomputation makes them again.
void hold_scores(const GemmShape& to_scores, Tape& tape) {
  const PassShape& pass = tape.pass();
  const Bytes saved = (2 * pass.element() + Bytes(1)) * score_count(to_scores);
  if (pass.recompute == Recompute::selective) {
    tape.use_buffer(saved);
  } else {
    tape.keep(saved);
  }
  tape.use_buffer(pass.element() * score_count(to_scores));
}

/// Records the step from queries, keys and values to outputs, for a rank with these heads and this width of keys and
/// values together.
void attend(const GroupedAttention& attention, bool causal, double heads, double kv_width, Tape& tape) {
  const PassShape& pass = tape.pass();
  const double sequence = pass.sequence_length;
  const GemmShape to_scores{sequence / pass.cp, sequence, 1.0 * attention.head_dim, pass.sequences * heads};
  AttentionKernels kernels;
  if (pass.fused_attention) {
    const Bytes traffic = pass.tensor(2 * heads * attention.head_dim + kv_width);
    kernels = flash_attention(to_scores, keys_attended(attention, causal, sequence), traffic, pass);
  } else {
    kernels = standard_attention(to_scores, pass);
    hold_scores(to_scores, tape);
  }
  if (pass.cp > 1) {
    // Keys and values go round a ring beside the kernels, and on the way back their gradients go with them.
    const Bytes keys_and_values = pass.element() * pass.sequences * sequence * kv_width;
    kernels.forward = beside({slot::context, CollectiveOp::all_gather, keys_and_values}, kernels.forward);
    kernels.backward = beside({slot::context, CollectiveOp::all_gather, 2 * keys_and_values}, kernels.backward);
  }
  if (pass.recompute == Recompute::selective) kernels.backward = joined(kernels.forward, kernels.backward);
  tape.add(kernels.forward, kernels.backward);
}

}  // namespace

ParameterCounts GroupedAttention::parameters(const Trunk& trunk) const {
  const double widths = qkv_width(*this) + query_width(*this);
  const double qkv_biases = trunk.bias == Bias::none ? 0 : qkv_width(*this);
  const double projection_biases = trunk.bias == Bias::all ? trunk.hidden : 0;
  return {.dense = widths * trunk.hidden + qkv_biases + projection_biases, .adapters = widths + 2.0 * trunk.hidden};
}

ForwardFlops GroupedAttention::flops(const Trunk& trunk, double tokens, int sequence_length) const {
  // A query meets each of its keys in two products: one makes the scores, and one weighs the values.
  return {.weights = Flops(2 * tokens * (qkv_width(*this) + query_width(*this)) * trunk.hidden),
          .mixing = Flops(4 * tokens * keys_attended(*this, trunk.causal, sequence_length) * query_width(*this))};
}

void GroupedAttention::record(const Trunk& trunk, Tape& tape) const {
  const PassShape& pass = tape.pass();
  const double own_heads = 1.0 * heads / pass.tp;
  const double queries = own_heads * head_dim;
  // With fewer key-value heads than ranks, each rank has a copy of one.
  const double keys_and_values = 2 * std::max(1.0, 1.0 * kv_heads / pass.tp) * head_dim;
  const Bytes qkv = pass.tensor(queries + keys_and_values);
  const auto linear = [&](std::string_view name, double outputs, double inputs, Split split) {
    tape.linear({.name = name,
                 .shape = {pass.tokens(), outputs, inputs},
                 .split = split,
                 .exchanged = trunk.hidden_tensor(pass),
                 .adapted = true});
  };
  linear("qkv", queries + keys_and_values, trunk.hidden, Split::columns);
  tape.elementwise("rotate and transpose", 2 * qkv, 2);
  attend(*this, trunk.causal, own_heads, keys_and_values, tape);
  linear("projection", trunk.hidden, queries, Split::rows);
  tape.keep(qkv + pass.tensor(queries));
}

std::string GroupedAttention::indivisible_by(int tp) const {
  if (heads % tp == 0 && (kv_heads % tp == 0 || tp % kv_heads == 0)) return "";
  return fmt::format("{} heads ({} for keys and values)", heads, kv_heads);
}

}  // namespace gputwin::inline workloads
