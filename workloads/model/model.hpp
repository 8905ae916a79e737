#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/names.hpp"
#include "base/units.hpp"

namespace gputwin::inline workloads {

enum class Mlp : std::uint8_t { gelu, swiglu, geglu, squared_relu };
inline constexpr auto mlp_names = std::to_array<std::string_view>({"gelu", "swiglu", "geglu", "squared-relu"});
constexpr const auto& names_of(Mlp /*kind*/) { return mlp_names; }

/// Which layers have a bias. `all` includes the norms.
enum class Bias : std::uint8_t { none, qkv, all };
inline constexpr auto bias_names = std::to_array<std::string_view>({"none", "qkv", "all"});
constexpr const auto& names_of(Bias /*kind*/) { return bias_names; }

/// What follows the last block: scores for each word, scores for a few labels, or nothing.
enum class Head : std::uint8_t { vocabulary, classifier, none };
inline constexpr auto head_names = std::to_array<std::string_view>({"vocabulary", "classifier", "none"});
constexpr const auto& names_of(Head /*kind*/) { return head_names; }

struct Transformer {
  int layers = 1;
  int hidden = 1;
  int heads = 1;
  int kv_heads = 1;
  int head_dim = 1;
  int ffn = 1;
  int vocab = 1;
  Mlp mlp = Mlp::gelu;
  bool tied_embeddings = false;
  Bias bias = Bias::none;
  /// Rows of learned position and token-type embeddings.
  int positions = 0;
  /// The default sequence length; 0 when unknown.
  int context = 0;
  /// False for an encoder, which also has a pooler.
  bool causal = true;
  int sliding_window = 0;
  /// With experts, they take the place of every block's MLP.
  int experts = 0;
  int experts_per_token = 0;
  int expert_ffn = 0;
  /// Width of an MLP that every token passes beside its experts.
  int shared_expert_ffn = 0;
  /// The blocks that see the whole sequence although the model has a sliding window.
  int full_attention_layers = 0;
  Head head = Head::vocabulary;
  /// The outputs of a classifier.
  int labels = 2;
  /// The classifier labels each token and not the sequence, so an encoder has no pooler.
  bool labels_tokens = false;

  [[nodiscard]] bool gated() const { return mlp == Mlp::swiglu || mlp == Mlp::geglu; }
  /// Width of the MLP that every token passes.
  [[nodiscard]] int dense_ffn() const { return experts > 0 ? shared_expert_ffn : ffn; }
  [[nodiscard]] double embedding_parameters() const;
  /// Of one block, without its experts.
  [[nodiscard]] double block_parameters() const;
  /// Of all the experts of one block.
  [[nodiscard]] double expert_parameters() const;
  /// The last norm and an encoder's pooler; not the output matrix.
  [[nodiscard]] double head_parameters() const;
  /// The matrix of the head.
  [[nodiscard]] double output_parameters() const;
  /// Whether that matrix is the embedding's.
  [[nodiscard]] bool ties_output() const { return tied_embeddings && head == Head::vocabulary; }
  /// Of the low-rank adapters on one block's attention and dense MLP.
  [[nodiscard]] double adapter_parameters(int rank) const;
  [[nodiscard]] double parameters() const;
};

/// Channels, height and width of one sample.
struct TensorShape {
  std::array<int, 3> sides{1, 1, 1};

  [[nodiscard]] int channels() const { return sides[0]; }
  [[nodiscard]] double area() const { return static_cast<double>(sides[1]) * sides[2]; }
  [[nodiscard]] double elements() const { return channels() * area(); }
};

enum class LayerType : std::uint8_t { conv, pool, linear, custom };
inline constexpr auto layer_type_names = std::to_array<std::string_view>({"conv", "pool", "linear", "custom"});
constexpr const auto& names_of(LayerType /*kind*/) { return layer_type_names; }

struct Layer {
  std::string name;
  LayerType type = LayerType::conv;
  TensorShape input;
  TensorShape output;
  /// 0 for a pool over the whole image.
  int kernel = 0;
  int stride = 1;
  int padding = 0;
  int groups = 1;
  /// A batch norm and an activation follow.
  bool norm = false;
  /// Reads the current tensor and leaves it in place for the next layer.
  bool branch = false;
  /// Of one sample's forward pass.
  Flops flops;
  double parameters = 0;
};

/// Any network, as the layers that a sample passes.
struct LayerList {
  TensorShape input;
  /// The stored size of one sample.
  Bytes sample_bytes;
  std::vector<Layer> layers;
};

struct Model {
  std::string name;
  std::variant<Transformer, LayerList> shape;

  [[nodiscard]] const Transformer* transformer() const { return std::get_if<Transformer>(&shape); }
  /// What a pipeline divides among its stages: transformer blocks, or listed layers.
  [[nodiscard]] int layers() const;
  [[nodiscard]] double parameters() const;
};

}  // namespace gputwin::inline workloads
