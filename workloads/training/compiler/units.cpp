#include "workloads/training/compiler/units.hpp"

#include "workloads/training/compiler/layer_list_work.hpp"
#include "workloads/training/compiler/transformer_work.hpp"

namespace gputwin::inline workloads {

int unit_kind(const Model& model, int unit) {
  if (model.transformer() == nullptr || unit == 0) return unit;
  return static_cast<int>(unit <= model.layers() ? LayerPart::block : LayerPart::head);
}

UnitWork unit_work(const Training& training, const StageShape& shape, int unit) {
  if (training.model.transformer() == nullptr) return listed_layer_work(training, shape.micro_batch, unit);
  return transformer_work(training, shape, static_cast<LayerPart>(unit_kind(training.model, unit)));
}

Bytes unit_input(const Training& training, int micro_batch, int unit) {
  const Bytes element = element_size(working_precision(training.precision)) * micro_batch;
  if (const Transformer* model = training.model.transformer())
    return element * training.sequence_length * model->hidden;
  const auto& layers = std::get<LayerList>(training.model.shape).layers;
  return element * (unit < std::ssize(layers) ? layers[unit].input : layers.back().output).elements();
}

Flops model_flops(const Training& training) {
  if (training.model.transformer() != nullptr) return transformer_flops(training);
  return layer_list_flops(std::get<LayerList>(training.model.shape));
}

}  // namespace gputwin::inline workloads
