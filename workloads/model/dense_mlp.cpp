#include "workloads/model/dense_mlp.hpp"

namespace gputwin::inline workloads {

ParameterCounts DenseMlp::parameters(const Trunk& trunk) const {
  const double widths = (up_projections() + 1) * width;
  const double biases = trunk.bias == Bias::all ? up_projections() * width + trunk.hidden : 0;
  return {.dense = widths * trunk.hidden + biases, .adapters = widths + 2.0 * trunk.hidden};
}

ForwardFlops DenseMlp::flops(const Trunk& trunk, double tokens) const {
  return {.weights = Flops(2 * tokens * (up_projections() + 1) * width * trunk.hidden)};
}

void DenseMlp::record(const Trunk& trunk, Tape& tape, const MlpBatch& batch) const {
  const PassShape& pass = tape.pass();
  const double ups = up_projections();
  const Bytes inner = pass.tensor(batch.copies) * width / pass.tp;
  const auto linear = [&](std::string_view name, double outputs, double inputs, Split split) {
    tape.linear({.name = name,
                 .shape = {pass.tokens() * batch.copies / batch.mlps, outputs, inputs, batch.mlps},
                 .split = split,
                 .exchanged = trunk.hidden_tensor(pass) * batch.copies,
                 .adapted = batch.adapted});
  };
  linear("mlp up", ups * width / pass.tp, trunk.hidden, Split::columns);
  tape.elementwise("activation", (ups + 1) * inner);
  linear("mlp down", trunk.hidden, 1.0 * width / pass.tp, Split::rows);
  // The backward pass needs the activation's inputs and its output (Korthikanti et al. 2022, section 4.1).
  tape.keep(ups * inner + pass.as_gemm_input(inner));
  tape.use_buffer(2 * inner);
}

}  // namespace gputwin::inline workloads
