#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/limits.hpp"
#include "workloads/model/format/hugging_face_types.hpp"
#include "workloads/model/format/shape_formats.hpp"

namespace gputwin::inline workloads {
namespace {

using hugging_face::Family;
using hugging_face::ModelType;
using hugging_face::Windows;

class ConfigReader {
 public:
  ConfigReader(const Field& config, const ModelType& type) : config_(config), type_(type) {}

  Transformer read() {
    if (flag("add_cross_attention", false)) {
      config_.fail_at("add_cross_attention",
                      "cross-attention is not modelled; describe the nearest model as an object");
    }
    if (type_.family == Family::gpt2) read_gpt2();
    if (type_.family == Family::encoder) read_encoder();
    if (type_.family == Family::decoder) read_decoder();
    model_.blocks.append({attention_, type_.experts > 0 ? Mlp(read_experts()) : Mlp(dense_)}, layers_);
    return model_;
  }

  /// Gives the sizes that the file left to the defaults, although transformers always saves them.
  [[nodiscard]] const std::vector<std::string_view>& absent_sizes() const { return absent_sizes_; }

 private:
  /// transformers gives an absent key its class's default, but keeps a null.
  [[nodiscard]] bool is_null(std::string_view key) const {
    const auto members = config_.members();
    return !config_.has(key) && std::ranges::any_of(members, [&](const auto& member) { return member.first == key; });
  }

  [[nodiscard]] bool flag(std::string_view key, bool fallback) const {
    return config_.has(key) ? config_[key].boolean() : fallback;
  }

  [[nodiscard]] int count(std::string_view key, int fallback, int least = 1) const {
    return config_.has(key) ? config_[key].integer(least, limits::dimension) : fallback;
  }

  /// Reads the first of the names that a size goes by.
  int size(std::initializer_list<std::string_view> keys, int fallback, int most = limits::dimension) {
    for (const std::string_view key : keys) {
      if (const auto given = config_.find(key)) return given->integer(1, most);
    }
    absent_sizes_.push_back(*keys.begin());
    return fallback;
  }

  [[nodiscard]] int even_head_size(std::string_view heads_key) const {
    if (model_.hidden % attention_.heads != 0)
      config_.fail_at(heads_key, fmt::format("use a divisor of the hidden size {}", model_.hidden));
    return model_.hidden / attention_.heads;
  }

  void read_gpt2() {
    layers_ = size({"n_layer", "num_hidden_layers"}, type_.layers, limits::layers);
    model_.hidden = size({"n_embd", "hidden_size"}, type_.hidden);
    attention_.heads = size({"n_head", "num_attention_heads"}, type_.heads);
    model_.vocab = size({"vocab_size"}, type_.vocab);
    dense_.width = count("n_inner", 4 * model_.hidden);
    model_.embedding.positions = count("n_positions", count("max_position_embeddings", type_.positions));
    model_.context = model_.embedding.positions;
    read_classic_blocks("n_head");
  }

  void read_sizes() {
    layers_ = size({"num_hidden_layers"}, type_.layers, limits::layers);
    model_.hidden = size({"hidden_size"}, type_.hidden);
    attention_.heads = size({"num_attention_heads"}, type_.heads);
    dense_.width = size({"intermediate_size"}, type_.ffn);
    model_.vocab = size({"vocab_size"}, type_.vocab);
  }

  /// GPT-2 and the encoders have biases everywhere, and keys and values for each head.
  void read_classic_blocks(std::string_view heads_key) {
    attention_.kv_heads = attention_.heads;
    attention_.head_dim = even_head_size(heads_key);
    model_.head.tied = flag("tie_word_embeddings", true);
    model_.bias = Bias::all;
  }

  void read_encoder() {
    read_sizes();
    read_classic_blocks("num_attention_heads");
    model_.causal = flag("is_decoder", false);
    const int positions = count("max_position_embeddings", type_.positions);
    model_.context = std::max(1, positions - type_.unused_positions);
    model_.embedding.positions = positions + count("type_vocab_size", 2, 0);
  }

  void read_decoder() {
    read_sizes();
    read_attention_heads();
    dense_.activation = Activation::swiglu;
    model_.head.tied = flag("tie_word_embeddings", false);
    if (type_.bias_key.empty() ? type_.qkv_bias : flag(type_.bias_key, type_.qkv_bias)) model_.bias = Bias::qkv;
    if (type_.has_mlp_bias_key && flag("mlp_bias", false)) model_.bias = Bias::all;
    read_window();
  }

  void read_attention_heads() {
    constexpr std::string_view key = "num_key_value_heads";
    attention_.kv_heads = count(key, type_.kv_heads == 0 || is_null(key) ? attention_.heads : type_.kv_heads);
    if (attention_.heads % attention_.kv_heads != 0) {
      const std::string cause =
          config_.has(key) ? "" : fmt::format("a {} has {} by default; ", type_.name, type_.kv_heads);
      config_.fail_at(key, fmt::format("{}use a divisor of the {} attention heads", cause, attention_.heads));
    }
    attention_.head_dim = count("head_dim", type_.head_dim);
    if (attention_.head_dim == 0) attention_.head_dim = even_head_size("num_attention_heads");
  }

  [[nodiscard]] int listed_sliding_layers(const Field& list) const {
    constexpr auto kinds = std::to_array<std::string_view>({"full_attention", "sliding_attention"});
    const std::vector<Field> items = list.items();
    if (std::ssize(items) != layers_) list.fail(fmt::format("list a type for each of the {} layers", layers_));
    return static_cast<int>(
        std::ranges::count_if(items, [&](const Field& item) { return item.position_in(kinds) == 1; }));
  }

  [[nodiscard]] int sliding_layers() const {
    constexpr int usual_window_layers = 28;
    if (const auto listed = config_.find("layer_types"); listed && type_.reads_layer_types) {
      return listed_sliding_layers(*listed);
    }
    if (type_.windows == Windows::all_layers) return layers_;
    const int first = std::min(layers_, count("max_window_layers", usual_window_layers, 0));
    return type_.windows == Windows::upper_layers ? layers_ - first : (first + 1) / 2;
  }

  void read_window() {
    if (type_.windows == Windows::none || is_null("sliding_window")) return;
    if (type_.window_is_optional && !flag("use_sliding_window", false)) return;
    const int window = count("sliding_window", type_.window, 0);
    const int sliding = sliding_layers();
    if (window == 0 || sliding == 0) return;
    attention_.window = window;
    attention_.full_share = 1.0 * (layers_ - sliding) / layers_;
  }

  Experts read_experts() {
    const auto dense_layers = config_.find("mlp_only_layers");
    const bool lists_dense_layers = dense_layers && !dense_layers->items().empty();
    if (lists_dense_layers || count("decoder_sparse_step", 1) > 1) {
      config_.fail_at(
          lists_dense_layers ? "mlp_only_layers" : "decoder_sparse_step",
          "a mix of dense and expert blocks is not modelled; describe the nearest uniform model as an object");
    }
    Experts experts{.replaced = dense_};
    experts.count = size({"num_experts", "num_local_experts"}, type_.experts);
    experts.per_token = size({"num_experts_per_tok"}, type_.experts_per_token);
    if (experts.per_token > experts.count)
      config_.fail_at("num_experts_per_tok", fmt::format("use at most the {} experts", experts.count));
    experts.width = type_.expert_ffn == 0 ? dense_.width : size({"moe_intermediate_size"}, type_.expert_ffn);
    if (type_.shared_expert_ffn > 0)
      experts.shared_width = count("shared_expert_intermediate_size", type_.shared_expert_ffn, 0);
    return experts;
  }

  const Field& config_;
  const ModelType& type_;
  Transformer model_;
  int layers_ = 1;
  GroupedAttention attention_;
  DenseMlp dense_;
  std::vector<std::string_view> absent_sizes_;
};

/// Gives the class that was saved, or an empty name.
std::string architecture_of(const Field& config) {
  const auto classes = config.find("architectures");
  const std::vector<Field> names = classes ? classes->one_or_many() : std::vector<Field>();
  return !names.empty() && names.front().is_text() ? names.front().text() : "";
}

int label_count(const Field& config, int fallback) {
  const auto names = config.find("id2label");
  if (!names) return config.has("num_labels") ? config["num_labels"].integer(1, limits::dimension) : fallback;
  return std::max(1, static_cast<int>(names->members().size()));
}

void read_head(const Field& config, OutputHead& head, Assumptions& assumed) {
  const std::string architecture = architecture_of(config);
  head.labels = label_count(config, head.labels);
  const auto* task = std::ranges::find_if(
      hugging_face::tasks, [&](const auto& known) { return architecture.find(known.mark) != std::string::npos; });
  if (task == hugging_face::tasks.end()) {
    assume(assumed, "model.head",
           R"(the config's "architectures" name no known task, so the model predicts words; give "head")");
    return;
  }
  head.kind = task->head;
  if (task->head != Head::classifier) return;
  head.labels = task->fixed_labels ? task->labels : label_count(config, task->labels);
  head.labels_tokens = task->labels_tokens;
}

const ModelType& type_of(const Field& config) {
  const std::string name = lower_case(trimmed(config["model_type"].text()));
  std::vector<std::string_view> names;
  for (const ModelType& type : hugging_face::model_types) {
    if (type.name == name) return type;
    names.push_back(type.name);
  }
  const std::string architecture = architecture_of(config);
  config.fail_at("model_type",
                 fmt::format("the architecture {} is not modelled; use one of {}, or describe it as a model object",
                             printable(architecture.empty() ? name : architecture), fmt::join(names, ", ")));
}

}  // namespace

Transformer read_hugging_face_config(const Field& config, Assumptions& assumed) {
  const ModelType& type = type_of(config);
  ConfigReader reader(config, type);
  Transformer model = reader.read();
  if (!reader.absent_sizes().empty()) {
    assume(assumed, "model",
           fmt::format("the config has no {}, so transformers' defaults for {} apply; state them there",
                       fmt::join(reader.absent_sizes(), ", "), type.name));
  }
  read_head(config, model.head, assumed);
  return model;
}

}  // namespace gputwin::inline workloads
