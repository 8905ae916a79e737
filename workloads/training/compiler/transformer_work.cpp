#include "workloads/training/compiler/transformer_work.hpp"

#include <algorithm>
#include <cmath>

#include "workloads/training/compiler/kernels.hpp"
#include "workloads/training/compiler/slots.hpp"
#include "workloads/training/compiler/tape.hpp"

namespace gputwin::inline workloads {
namespace {

/// The mean number of keys that a query attends to. Every block stands for the mean of those that slide and the others.
double keys_attended(const Transformer& model, double sequence) {
  const auto within = [&](double window) { return model.causal ? window - window * window / (2 * sequence) : window; };
  if (model.sliding_window == 0) return within(sequence);
  const double full_share = 1.0 * model.full_attention_layers / model.layers;
  return std::lerp(within(std::min<double>(model.sliding_window, sequence)), within(sequence), full_share);
}

/// Writes one part of a transformer to a tape, as one GPU sees it.
class TransformerWriter {
 public:
  TransformerWriter(const Training& training, const StageShape& shape)
      : training_(training),
        model_(std::get<Transformer>(training.model.shape)),
        tape_(training, shape.tp),
        fused_attention_(shape.fused_attention && training.attention != Attention::standard),
        tp_(shape.tp),
        sequences_(shape.micro_batch),
        tokens_(sequences_ * training.sequence_length / training.plan.cp),
        working_(working_precision(training.precision)),
        element_(element_size(working_)),
        hidden_tensor_(element_ * tokens_ * model_.hidden),
        residual_(hidden_tensor_ / (training.plan.sequence_parallel ? tp_ : 1)),
        heads_(model_.heads / tp_),
        kv_width_(2 * std::max(1.0, model_.kv_heads / tp_) * model_.head_dim) {}

  UnitWork write(LayerPart part) {
    work_.part = part;
    if (part == LayerPart::embedding) embedding();
    if (part == LayerPart::block) block();
    if (part == LayerPart::head) head();
    tape_.finish(work_);
    return work_;
  }

 private:
  [[nodiscard]] Weights trained_unless_frozen(double count) const {
    return {count, training_.lora_rank > 0 ? 0 : count};
  }

  [[nodiscard]] Bytes as_gemm_input(Bytes tensor) const {
    return tensor * (element_size(training_.precision) / element_);
  }

  void embedding() {
    tape_.elementwise("embedding", 2 * hidden_tensor_, 3);
    tape_.reduce(hidden_tensor_);
    work_.dense = trained_unless_frozen(model_.embedding_parameters());
  }

  void head() {
    norm();
    if (model_.head == Head::vocabulary) vocabulary();
    if (model_.head == Head::classifier) classifier();
    work_.buffers = 2 * hidden_tensor_;
    work_.dense = trained_unless_frozen(model_.head_parameters());
  }

  /// A classifier is too small to split, so each rank labels the tokens that it holds.
  void classifier() {
    const double rows = model_.labels_tokens ? tokens_ * (residual_ / hidden_tensor_) : sequences_;
    tape_.linear({"logits", {rows, 1.0 * model_.labels, 1.0 * model_.hidden}, Split::none, {}, working_});
    const Bytes logits = element_ * rows * model_.labels;
    tape_.add({memory_kernel("loss", 2 * logits, 8, KernelKind::loss)},
              {memory_kernel("loss", 2 * logits, 4, KernelKind::loss)});
    work_.logits = element_size(Precision::fp32) * rows * model_.labels;
  }

  void vocabulary() {
    constexpr double alignment = 128;
    const double vocab = std::ceil(model_.vocab / (alignment * tp_)) * alignment;
    tape_.linear({"logits", {tokens_, vocab, 1.0 * model_.hidden}, Split::columns, hidden_tensor_, working_});
    // The loss reads the logits for their maximum and again for the sum, and turns them into their gradient.
    const Bytes logits = element_ * tokens_ * vocab;
    std::vector<Op> loss{memory_kernel("loss", 2 * logits, 8, KernelKind::loss)};
    for (int sum = 0; tp_ > 1 && sum < 3; ++sum) {
      loss = joined(loss, blocking({slot::tensor, CollectiveOp::all_reduce, Bytes(4 * tokens_)}));
    }
    tape_.add(loss, {memory_kernel("loss", 2 * logits, 4, KernelKind::loss)});
    work_.logits = element_size(Precision::fp32) * tokens_ * vocab;
  }

  void block() {
    const double query_width = heads_ * model_.head_dim;
    const Bytes qkv = element_ * tokens_ * (query_width + kv_width_);
    norm();
    block_linear("qkv", {tokens_, query_width + kv_width_, 1.0 * model_.hidden}, Split::columns);
    tape_.elementwise("rotate and transpose", 2 * qkv, 2);
    attention();
    block_linear("projection", {tokens_, 1.0 * model_.hidden, query_width}, Split::rows);
    tape_.elementwise("residual", 3.5 * residual_);
    work_.kept += qkv + element_ * tokens_ * query_width;
    norm();
    if (model_.dense_ffn() > 0) mlp(false);
    if (model_.experts > 0) experts();
    tape_.elementwise("residual", 3.5 * residual_);

    work_.buffers += 4 * hidden_tensor_;
    if (training_.plan.recompute == Recompute::full) {
      work_.recomputes_forward = true;
      work_.buffers += work_.kept;
      work_.kept = residual_;
    }
    const double adapters = model_.adapter_parameters(training_.lora_rank);
    work_.dense = {model_.block_parameters() + adapters,
                   training_.lora_rank > 0 ? adapters : model_.block_parameters()};
    work_.experts = trained_unless_frozen(model_.expert_parameters());
  }

  /// Keeps its input, and its output for the GEMM that follows.
  void norm() {
    tape_.elementwise("norm", 2 * residual_);
    work_.kept += residual_ + as_gemm_input(residual_);
  }

  void block_linear(std::string_view name, const GemmShape& shape, Split split) {
    tape_.linear({name, shape, split, hidden_tensor_, training_.precision, true});
  }

  /// The block's dense MLP, or else the experts on this GPU.
  void mlp(bool routed) {
    const double width = routed ? model_.expert_ffn : model_.dense_ffn();
    const double copies = routed ? model_.experts_per_token : 1;
    const double count = routed ? 1.0 * model_.experts / training_.plan.ep : 1;
    const double inputs = model_.gated() ? 2 : 1;
    const double rows = tokens_ * copies / count;
    const Bytes inner = element_ * tokens_ * copies * width / tp_;
    const auto linear = [&](std::string_view name, double outputs, double depth, Split split) {
      tape_.linear({name, {rows, outputs, depth, count}, split, hidden_tensor_ * copies, training_.precision, !routed});
    };
    linear("mlp up", inputs * width / tp_, model_.hidden, Split::columns);
    tape_.elementwise("activation", (inputs + 1) * inner);
    linear("mlp down", model_.hidden, width / tp_, Split::rows);
    work_.kept += inputs * inner + as_gemm_input(inner);
    work_.buffers += 2 * inner;
  }

  /// The router is taken to spread tokens evenly over the experts.
  void experts() {
    const Bytes routed = residual_ * model_.experts_per_token;
    const auto exchange = [&] {
      const auto ops = blocking({slot::expert, CollectiveOp::all_to_all, routed});
      if (training_.plan.ep > 1) tape_.add(ops, ops);
    };
    const double own_tokens = tokens_ * (residual_ / hidden_tensor_);
    tape_.linear({"router", {own_tokens, 1.0 * model_.experts, 1.0 * model_.hidden}, Split::none, {}, working_});
    tape_.elementwise("route", 2 * routed, 8);
    exchange();
    tape_.elementwise("sort by expert", 2 * routed * (hidden_tensor_ / residual_), 2);
    mlp(true);
    tape_.elementwise("sort by token", 2 * routed * (hidden_tensor_ / residual_), 2);
    exchange();
    tape_.elementwise("combine", 2 * routed, 2);
    work_.kept += 2 * routed;
  }

  void attention() {
    const double sequence = training_.sequence_length;
    const GemmShape shape{sequence / training_.plan.cp, sequence, 1.0 * model_.head_dim, sequences_ * heads_};
    auto [forward, backward] = fused_attention_ ? flash_attention(shape) : standard_attention(shape);
    if (training_.plan.cp > 1) {
      // Keys and values go round a ring beside the kernels; on the way back their gradients go with them.
      const Bytes keys_and_values = element_ * sequences_ * sequence * kv_width_;
      forward = beside({slot::context, CollectiveOp::all_gather, keys_and_values}, forward);
      backward = beside({slot::context, CollectiveOp::all_gather, 2 * keys_and_values}, backward);
    }
    tape_.add(forward, backward, training_.plan.recompute == Recompute::selective);
  }

  using Passes = std::pair<std::vector<Op>, std::vector<Op>>;

  /// The backward pass has five products to the forward's two.
  [[nodiscard]] Passes flash_attention(const GemmShape& shape) const {
    const Flops flops = 2 * shape.flops() * (keys_attended(model_, shape.n) / shape.n);
    const Bytes traffic = element_ * tokens_ * (2 * heads_ * model_.head_dim + kv_width_);
    const int steps = training_.plan.cp;
    return {{Kernel{"attention", KernelKind::flash_attention, working_, shape, flops, traffic, steps, 2}},
            {Kernel{"attention", KernelKind::flash_attention, working_, shape, 2.5 * flops, 2.5 * traffic, steps, 5}}};
  }

  /// Softmax and dropout each read and write the scores; dropout also has a mask of one byte.
  Passes standard_attention(const GemmShape& to_scores) {
    const GemmShape from_scores = input_gradient_of(to_scores);
    const double scores = to_scores.m * to_scores.n * to_scores.batch;
    const auto product = [&](const GemmShape& shape) { return gemm_kernel("attention", shape, working_); };
    // Megatron's fused kernel takes heads four at a time. Without it the scores are scaled, masked, and cast to fp32
    // and back, each by a kernel of its own.
    const bool fused = training_.framework.fuses_softmax && std::fmod(to_scores.batch, 4) == 0;
    const double separate = fused ? 0 : 4;
    const auto softmax = [&](double passes) {
      return memory_kernel("softmax", (element_ * (passes + 2 * separate) + Bytes(1)) * scores, fused ? 2 : 10,
                           KernelKind::softmax);
    };
    (training_.plan.recompute == Recompute::selective ? work_.buffers : work_.kept) +=
        (2 * element_ + Bytes(1)) * scores;
    work_.buffers += element_ * scores;
    return {{product(to_scores), softmax(4), product(from_scores)},
            {product(to_scores), product(weight_gradient_of(from_scores)), softmax(5), product(from_scores),
             product(weight_gradient_of(from_scores))}};
  }

  const Training& training_;
  const Transformer& model_;
  Tape tape_;
  bool fused_attention_;
  double tp_;
  double sequences_;
  double tokens_;
  Precision working_;
  Bytes element_;
  Bytes hidden_tensor_;
  /// This rank's part of the hidden tensor between the tensor-parallel layers.
  Bytes residual_;
  double heads_;
  /// Of keys and values together. With fewer such heads than ranks, each rank has a copy of one.
  double kv_width_;
  UnitWork work_;
};

}  // namespace

UnitWork transformer_work(const Training& training, const StageShape& shape, LayerPart part) {
  return TransformerWriter(training, shape).write(part);
}

Flops transformer_flops(const Training& training) {
  const auto& model = std::get<Transformer>(training.model.shape);
  const double query_width = 1.0 * model.heads * model.head_dim;
  const double mlp_width = model.dense_ffn() + 1.0 * model.experts_per_token * model.expert_ffn;
  const double block_width =
      2 * query_width + 2.0 * model.kv_heads * model.head_dim + (model.gated() ? 3 : 2) * mlp_width;
  const double weights = model.layers * block_width * model.hidden + model.output_parameters();
  const double attention = 4.0 * model.layers * keys_attended(model, training.sequence_length) * query_width;
  // Frozen weights need no gradient of their own.
  const double passes = training.lora_rank > 0 ? 2 : 3;
  return Flops(training.sequence_length * (passes * 2 * weights + 3 * attention));
}

}  // namespace gputwin::inline workloads
