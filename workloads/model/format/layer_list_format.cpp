#include "workloads/model/format/layer_list_format.hpp"

#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"

namespace gputwin::inline workloads {
namespace {

constexpr int largest_kernel = 4096;

TensorShape read_shape(const Field& field) {
  const auto sides = field.one_or_many();
  if (sides.empty() || sides.size() > 3) field.fail("write [channels, height, width], or fewer sides");
  TensorShape shape;
  for (std::size_t i = 0; i < sides.size(); ++i) shape.sides.at(i) = sides[i].integer(1, limits::dimension);
  return shape;
}

Json write_shape(const TensorShape& shape) { return std::vector(shape.sides.begin(), shape.sides.end()); }

void read_window(const Field& field, Layer& layer) {
  layer.kernel = field["kernel"].integer(1, largest_kernel);
  layer.padding = layer.kernel / 2;
  field.read("stride", layer.stride, 1, largest_kernel);
  field.read("padding", layer.padding, 0, largest_kernel);
  for (const std::size_t side : {1, 2}) {
    const int room = layer.input.sides.at(side) + 2 * layer.padding - layer.kernel;
    if (room < 0) {
      field.fail_at("kernel", fmt::format("the input is only {} x {}; use a smaller kernel, or more padding",
                                          layer.input.sides[1], layer.input.sides[2]));
    }
    layer.output.sides.at(side) = room / layer.stride + 1;
  }
}

void read_conv(const Field& field, Layer& layer) {
  field.allow({"name", "type", "branch", "repeat", "channels", "kernel", "stride", "padding", "groups", "norm"});
  const int channels = layer.output.sides[0] = field["channels"].integer(1, limits::dimension);
  read_window(field, layer);
  layer.norm = true;
  field.read("norm", layer.norm);
  field.read("groups", layer.groups, 1, limits::dimension);
  if (layer.input.channels() % layer.groups != 0 || channels % layer.groups != 0) {
    field.fail_at("groups", fmt::format("use a divisor of both {} input and {} output channels", layer.input.channels(),
                                        channels));
  }
  const double weights = 1.0 * layer.kernel * layer.kernel * channels * layer.input.channels() / layer.groups;
  layer.parameters = weights + (layer.norm ? 2.0 : 1.0) * channels;
  layer.flops = Flops(2 * weights * layer.output.area());
}

void read_pool(const Field& field, Layer& layer) {
  field.allow({"name", "type", "branch", "repeat", "kernel", "stride", "padding"});
  layer.output.sides[0] = layer.input.channels();
  if (field.has("kernel") || field.has("stride") || field.has("padding")) read_window(field, layer);
}

void read_linear(const Field& field, Layer& layer) {
  field.allow({"name", "type", "branch", "repeat", "features"});
  const int features = layer.output.sides[0] = field["features"].integer(1, limits::dimension);
  layer.parameters = (layer.input.elements() + 1) * features;
  layer.flops = Flops(2 * layer.input.elements() * features);
}

void read_custom(const Field& field, Layer& layer) {
  field.allow({"name", "type", "branch", "repeat", "flops", "parameters", "output"});
  layer.flops = field["flops"].quantity_or_zero<Flops>();
  layer.parameters = field["parameters"].number(0, 1e15);
  layer.output = field.has("output") ? read_shape(field["output"]) : layer.input;
}

Layer read_layer(const Field& field, const TensorShape& input) {
  Layer layer{.type = field["type"].choice<LayerType>(), .input = input};
  if (layer.type == LayerType::conv) read_conv(field, layer);
  if (layer.type == LayerType::pool) read_pool(field, layer);
  if (layer.type == LayerType::linear) read_linear(field, layer);
  if (layer.type == LayerType::custom) read_custom(field, layer);
  field.read("name", layer.name);
  field.read("branch", layer.branch);
  return layer;
}

void read_layers(const Field& list, TensorShape& tensor, std::vector<Layer>& layers) {
  const auto items = list.items();
  if (items.empty()) list.fail("list at least one layer");
  for (const Field& item : items) {
    int repeat = 1;
    item.read("repeat", repeat, 1, limits::layers);
    for (; repeat > 0; --repeat) {
      if (const auto group = item.find("layers")) {
        item.allow({"name", "repeat", "layers"});
        read_layers(*group, tensor, layers);
        continue;
      }
      if (layers.size() == limits::layers)
        item.fail(fmt::format("a model may have {} layers; use fewer", limits::layers));
      const Layer& layer = layers.emplace_back(read_layer(item, tensor));
      if (!layer.branch) tensor = layer.output;
    }
  }
}

Json write_layer(const Layer& layer) {
  Json json = Json::object({{"type", name_of(layer.type)}});
  if (!layer.name.empty()) json.set("name", layer.name);
  if (layer.branch) json.set("branch", true);
  if (layer.kernel > 0) json.set("kernel", layer.kernel).set("stride", layer.stride).set("padding", layer.padding);
  if (layer.type == LayerType::conv) {
    json.set("channels", layer.output.channels()).set("groups", layer.groups).set("norm", layer.norm);
  }
  if (layer.type == LayerType::linear) json.set("features", layer.output.channels());
  if (layer.type == LayerType::custom) {
    json.set("flops", exact_text(layer.flops))
        .set("parameters", layer.parameters)
        .set("output", write_shape(layer.output));
  }
  return json;
}

}  // namespace

LayerList read_layer_list(const Field& field) {
  field.allow({"name", "input", "sample_bytes", "layers"});
  LayerList list{.input = read_shape(field["input"])};
  if (const auto size = field.find("sample_bytes")) list.sample_bytes = size->quantity_or_zero<Bytes>();
  if (list.sample_bytes > Bytes(1e12)) field.fail_at("sample_bytes", "this is over 1TB; give the size of one sample");
  TensorShape tensor = list.input;
  read_layers(field["layers"], tensor, list.layers);
  return list;
}

Json write_layer_list(const LayerList& list) {
  Json layers = Json::array();
  for (const Layer& layer : list.layers) layers.push(write_layer(layer));
  return Json::object(
      {{"input", write_shape(list.input)}, {"sample_bytes", exact_text(list.sample_bytes)}, {"layers", layers}});
}

}  // namespace gputwin::inline workloads
