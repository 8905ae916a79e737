#include "workloads/model/layer_list.hpp"

#include <cmath>
#include <utility>

#include "workloads/model/tape.hpp"

namespace gputwin::inline workloads {
namespace {

/// A convolution is the GEMM that im2col makes of it. A custom layer is the GEMM with its FLOPs and a square weight.
GemmShape implied_gemm(const Layer& layer, double samples) {
  if (layer.type == LayerType::linear) return {samples, 1.0 * layer.channels, layer.input.elements()};
  if (layer.type == LayerType::conv) {
    return {samples * layer.output.area(), 1.0 * layer.channels / layer.groups,
            1.0 * layer.kernel * layer.kernel * layer.input.channels() / layer.groups, 1.0 * layer.groups};
  }
  const double products = samples * layer.flops.value() / 2;
  const double side = layer.parameters > 0 ? std::sqrt(layer.parameters) : std::cbrt(products);
  return {products / (side * side), side, side};
}

/// `tensors` is the size of the layer's input and output together.
void record_products(const Layer& layer, Bytes tensors, bool needs_input_gradient, Tape& tape) {
  const PassShape& pass = tape.pass();
  const auto product = [&](std::string_view name, const GemmShape& shape) {
    Kernel kernel = gemm_kernel(name, shape, pass.working());
    if (layer.type == LayerType::conv) kernel.kind = KernelKind::convolution;
    kernel.traffic = tensors + pass.element() * layer.parameters;
    return kernel;
  };
  const GemmShape forward = implied_gemm(layer, pass.sequences);
  Ops backward = tape.defer_or_return({product("weight gradient", weight_gradient_of(forward))});
  if (needs_input_gradient) backward.insert(backward.begin(), product("input gradient", input_gradient_of(forward)));
  tape.add({product(name_of(layer.type), forward)}, backward);
}

}  // namespace

void Layer::derive_sizes() {
  if (type == LayerType::custom) return;
  output = {{type == LayerType::pool ? input.channels() : channels, 1, 1}};
  if (kernel > 0) {
    for (const std::size_t side : {1, 2})
      output.sides.at(side) = (input.sides.at(side) + 2 * padding - kernel) / stride + 1;
  }
  if (type == LayerType::conv) {
    const double weights = 1.0 * kernel * kernel * channels * input.channels() / groups;
    // Each channel has a bias, or else the norm's scale and shift.
    parameters = weights + (norm ? 2.0 : 1.0) * channels;
    flops = Flops(2 * weights * output.area());
  }
  if (type == LayerType::linear) {
    parameters = (input.elements() + 1) * channels;
    flops = Flops(2 * input.elements() * channels);
  }
}

double LayerList::parameters() const {
  double total = 0;
  for (const Layer& layer : layers) total += layer.parameters;
  return total;
}

Flops LayerList::training_flops() const {
  Flops forward;
  for (const Layer& layer : layers) forward += layer.flops;
  // The backward pass repeats a product for each of its two operands, but the samples need no gradient.
  return 3 * forward - layers.front().flops;
}

UnitWork LayerList::unit_work(int unit, const PassShape& pass) const {
  const Layer& layer = layers[unit];
  const Bytes read = pass.tensor(layer.input.elements());
  const Bytes written = pass.tensor(layer.output.elements());
  Tape tape(pass);
  if (layer.flops.positive()) {
    record_products(layer, read + written, unit > 0, tape);
  } else {
    const Kernel sweep = memory_kernel(name_of(layer.type), read + written);
    tape.add({sweep}, {sweep});
  }
  if (layer.norm)
    tape.add({memory_kernel("batch norm", 4 * written, 2)}, {memory_kernel("batch norm", 7 * written, 2)});
  if (pass.recompute == Recompute::full) tape.recompute_forward();
  // A layer keeps its input, which a branch shares with the next layer, and a norm keeps its own.
  if (!layer.branch) tape.keep(read);
  if (layer.norm && pass.recompute != Recompute::full) tape.keep(written);
  tape.use_buffer(read + written);
  UnitWork work = std::move(tape).finish();
  work.dense = {layer.parameters, layer.parameters};
  return work;
}

}  // namespace gputwin::inline workloads
