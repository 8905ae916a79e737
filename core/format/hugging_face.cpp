#include "core/format/hugging_face.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/limits.hpp"

namespace gputwin {
namespace {

constexpr auto model_types =
    std::to_array<std::string_view>({"gpt2", "bert", "roberta", "xlm-roberta", "llama", "mistral", "mixtral", "qwen2",
                                     "qwen2_moe", "qwen3", "qwen3_moe"});

/// A saved config may leave out any key that has its class's default, so most sizes have a fallback.
int size_or(const Field& config, std::string_view key, int fallback, int most = limits::dimension) {
  config.read(key, fallback, 1, most);
  return fallback;
}

int size_of(const Field& config, std::string_view key, int most = limits::dimension) {
  return config[key].integer(1, most);
}

bool flag_or(const Field& config, std::string_view key, bool fallback) {
  config.read(key, fallback);
  return fallback;
}

int head_size(const Field& config, std::string_view heads_key, const Transformer& model) {
  if (const auto given = config.find("head_dim")) return given->integer(1, limits::dimension);
  if (model.hidden % model.heads != 0) {
    config.fail_at(heads_key, fmt::format("use a divisor of the hidden size {}, or give head_dim", model.hidden));
  }
  return model.hidden / model.heads;
}

Transformer read_gpt2(const Field& config) {
  Transformer model{.layers = size_or(config, "n_layer", 12, limits::layers),
                    .hidden = size_or(config, "n_embd", 768),
                    .heads = size_or(config, "n_head", 12),
                    .vocab = size_or(config, "vocab_size", 50257),
                    .tied_embeddings = flag_or(config, "tie_word_embeddings", true),
                    .bias = Bias::all,
                    .positions = size_or(config, "n_positions", 1024)};
  model.kv_heads = model.heads;
  model.head_dim = head_size(config, "n_head", model);
  model.ffn = size_or(config, "n_inner", 4 * model.hidden);
  model.context = model.positions;
  return model;
}

Transformer read_sizes(const Field& config) {
  Transformer model{.layers = size_of(config, "num_hidden_layers", limits::layers),
                    .hidden = size_of(config, "hidden_size"),
                    .heads = size_of(config, "num_attention_heads"),
                    .ffn = size_of(config, "intermediate_size"),
                    .vocab = size_of(config, "vocab_size")};
  model.kv_heads = size_or(config, "num_key_value_heads", model.heads);
  if (model.heads % model.kv_heads != 0) {
    config.fail_at("num_key_value_heads", fmt::format("use a divisor of the {} attention heads", model.heads));
  }
  model.head_dim = head_size(config, "num_attention_heads", model);
  return model;
}

Transformer read_bert(const Field& config) {
  Transformer model = read_sizes(config);
  model.tied_embeddings = flag_or(config, "tie_word_embeddings", true);
  model.bias = Bias::all;
  model.causal = false;
  model.context = size_or(config, "max_position_embeddings", 512);
  model.positions = model.context + size_or(config, "type_vocab_size", 2);
  return model;
}

void read_experts(const Field& config, const std::string& type, Transformer& model) {
  const auto dense_layers = config.find("mlp_only_layers");
  if (size_or(config, "decoder_sparse_step", 1) > 1 || (dense_layers && !dense_layers->items().empty())) {
    config.fail_at(dense_layers && !dense_layers->items().empty() ? "mlp_only_layers" : "decoder_sparse_step",
                   "a mix of dense and expert blocks is not modelled; describe the nearest uniform model as an object");
  }
  model.experts = size_of(config, config.has("num_local_experts") ? "num_local_experts" : "num_experts");
  model.experts_per_token = size_of(config, "num_experts_per_tok", model.experts);
  model.expert_ffn = type == "mixtral" ? model.ffn : size_of(config, "moe_intermediate_size");
  config.read("shared_expert_intermediate_size", model.shared_expert_ffn, 0, limits::dimension);
}

Transformer read_decoder(const Field& config, const std::string& type) {
  Transformer model = read_sizes(config);
  model.mlp = Mlp::swiglu;
  model.tied_embeddings = flag_or(config, "tie_word_embeddings", false);
  if (flag_or(config, "attention_bias", type.starts_with("qwen2"))) model.bias = Bias::qkv;
  if (flag_or(config, "mlp_bias", false)) model.bias = Bias::all;
  if (flag_or(config, "use_sliding_window", !type.starts_with("qwen"))) {
    config.read("sliding_window", model.sliding_window, 0, limits::dimension);
  }
  if (type == "mixtral" || type.ends_with("_moe")) read_experts(config, type, model);
  return model;
}

}  // namespace

Transformer read_hugging_face_config(const Field& config) {
  const std::string type = lower_case(trimmed(config["model_type"].text()));
  if (std::ranges::find(model_types, type) == model_types.end()) {
    const auto classes = config.find("architectures");
    const bool named = classes && classes->is_list() && !classes->items().empty() && classes->items()[0].is_text();
    config.fail_at("model_type",
                   fmt::format("the architecture {} is not modelled; use one of {}, or describe it as a model object",
                               printable(named ? classes->items()[0].text() : type), fmt::join(model_types, ", ")));
  }
  if (type == "gpt2") return read_gpt2(config);
  return type.ends_with("bert") || type.ends_with("berta") ? read_bert(config) : read_decoder(config, type);
}

}  // namespace gputwin
