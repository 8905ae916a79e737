#include "workloads/training/compiler/layer_list_work.hpp"

#include <cmath>

#include "workloads/training/compiler/kernels.hpp"
#include "workloads/training/micro_batch.hpp"

namespace gputwin::inline workloads {
namespace {

/// A convolution as the GEMM that it implies. A custom layer is the GEMM with its FLOPs and a square weight.
GemmShape implied_gemm(const Layer& layer, double samples) {
  if (layer.type == LayerType::linear) return {samples, 1.0 * layer.output.channels(), layer.input.elements()};
  if (layer.type == LayerType::conv) {
    return {samples * layer.output.area(), 1.0 * layer.output.channels() / layer.groups,
            1.0 * layer.kernel * layer.kernel * layer.input.channels() / layer.groups, 1.0 * layer.groups};
  }
  const double products = samples * layer.flops.value() / 2;
  const double side = layer.parameters > 0 ? std::sqrt(layer.parameters) : std::cbrt(products);
  return {products / (side * side), side, side};
}

}  // namespace

UnitWork listed_layer_work(const Training& training, int micro_batch, int index) {
  const Layer& layer = std::get<LayerList>(training.model.shape).layers[index];
  const Precision precision = working_precision(training.precision);
  const Bytes input = element_size(precision) * micro_batch * layer.input.elements();
  const Bytes output = element_size(precision) * micro_batch * layer.output.elements();
  UnitWork work{.dense = {layer.parameters, layer.parameters}, .buffers = input + output};
  work.kept = element_size(precision) * micro_batch * kept_elements(layer, training.plan.recompute);
  std::vector<Op> backward;
  if (layer.norm) backward.emplace_back(memory_kernel("batch norm", 7 * output, 2));
  if (layer.flops.positive()) {
    const GemmShape shape = implied_gemm(layer, micro_batch);
    const auto product = [&](std::string_view name, const GemmShape& of) {
      const KernelKind kind = layer.type == LayerType::conv ? KernelKind::convolution : KernelKind::gemm;
      return Kernel{name, kind, precision, of, of.flops(), input + output + element_size(precision) * layer.parameters};
    };
    work.forward.emplace_back(product(name_of(layer.type), shape));
    if (index > 0) backward.emplace_back(product("input gradient", input_gradient_of(shape)));
    (training.plan.schedule == Schedule::zero_bubble ? work.weight_gradient : backward)
        .emplace_back(product("weight gradient", weight_gradient_of(shape)));
  } else {
    work.forward.emplace_back(memory_kernel(name_of(layer.type), input + output));
    backward.emplace_back(memory_kernel(name_of(layer.type), input + output));
  }
  if (layer.norm) work.forward.emplace_back(memory_kernel("batch norm", 4 * output, 2));
  if (training.plan.recompute == Recompute::full) work.backward = work.forward;
  work.backward.insert(work.backward.end(), backward.begin(), backward.end());
  return work;
}

Flops layer_list_flops(const LayerList& list) {
  Flops forward;
  for (const Layer& layer : list.layers) forward += layer.flops;
  // The samples need no gradient.
  return 3 * forward - list.layers.front().flops;
}

}  // namespace gputwin::inline workloads
