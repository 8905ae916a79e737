#include "workloads/model/model.hpp"

namespace gputwin::inline workloads {
namespace {

double norm_parameters(const Transformer& model) { return model.hidden * (model.bias == Bias::all ? 2.0 : 1.0); }

double qkv_width(const Transformer& model) { return (model.heads + 2.0 * model.kv_heads) * model.head_dim; }

double mlp_parameters(const Transformer& model, double width) {
  const double inputs = model.gated() ? 2 : 1;
  const double biases = model.bias == Bias::all && width > 0 ? inputs * width + model.hidden : 0;
  return (inputs + 1) * width * model.hidden + biases;
}

}  // namespace

double Transformer::embedding_parameters() const { return (static_cast<double>(vocab) + positions) * hidden; }

double Transformer::block_parameters() const {
  const double attention = (qkv_width(*this) + static_cast<double>(heads) * head_dim) * hidden;
  const double biases = (bias == Bias::none ? 0 : qkv_width(*this)) + (bias == Bias::all ? hidden : 0);
  const double router = static_cast<double>(experts) * hidden;
  return attention + biases + 2 * norm_parameters(*this) + router + mlp_parameters(*this, dense_ffn());
}

double Transformer::expert_parameters() const { return experts * mlp_parameters(*this, expert_ffn); }

double Transformer::head_parameters() const {
  const bool pools = !causal && (head != Head::classifier || !labels_tokens);
  return norm_parameters(*this) + (pools ? (hidden + 1.0) * hidden : 0);
}

double Transformer::output_parameters() const {
  if (head == Head::vocabulary) return static_cast<double>(vocab) * hidden;
  if (head == Head::none) return 0;
  // Only a decoder's classifier of whole sequences has no bias.
  return labels * (hidden + (causal && !labels_tokens ? 0.0 : 1.0));
}

double Transformer::adapter_parameters(int rank) const {
  const double attention = 2.0 * hidden + qkv_width(*this) + static_cast<double>(heads) * head_dim;
  const double dense = dense_ffn() > 0 ? 2.0 * hidden + (gated() ? 3.0 : 2.0) * dense_ffn() : 0;
  return rank * (attention + dense);
}

double Transformer::parameters() const {
  return embedding_parameters() + layers * (block_parameters() + expert_parameters()) + head_parameters() +
         (ties_output() ? 0 : output_parameters());
}

int Model::layers() const {
  const Transformer* blocks = transformer();
  return blocks != nullptr ? blocks->layers : static_cast<int>(std::get<LayerList>(shape).layers.size());
}

double Model::parameters() const {
  if (const Transformer* blocks = transformer()) return blocks->parameters();
  double total = 0;
  for (const Layer& layer : std::get<LayerList>(shape).layers) total += layer.parameters;
  return total;
}

}  // namespace gputwin::inline workloads
