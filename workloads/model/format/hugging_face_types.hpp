#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "workloads/model/transformer.hpp"

/// These tables say what the classes of transformers 5.27 make of a config.json, and of the keys that it lacks.
namespace gputwin::inline workloads::hugging_face {

enum class Family : std::uint8_t { gpt2, encoder, decoder };

/// Says which layers slide. Qwen's `max_window_layers` parts the lower layers from the upper ones.
enum class Windows : std::uint8_t { none, all_layers, upper_layers, every_other_lower_layer };

struct ModelType {
  std::string_view name;
  Family family = Family::decoder;
  int layers = 32;
  int hidden = 4096;
  int heads = 32;
  /// A 0 stands for as many as there are heads.
  int kv_heads = 0;
  /// A 0 stands for the hidden size over the heads.
  int head_dim = 0;
  int ffn = 0;
  int vocab = 0;
  int positions = 0;
  /// RoBERTa counts positions from after its padding token.
  int unused_positions = 0;
  bool qkv_bias = false;
  /// This key, if the type has one, changes `qkv_bias`.
  std::string_view bias_key;
  bool has_mlp_bias_key = false;
  Windows windows = Windows::none;
  int window = 0;
  /// The window applies only with `use_sliding_window`.
  bool window_is_optional = false;
  bool reads_layer_types = false;
  int experts = 0;
  int experts_per_token = 0;
  /// A 0 stands for `ffn`.
  int expert_ffn = 0;
  int shared_expert_ffn = 0;
};

// clang-format off
inline constexpr auto model_types = std::to_array<ModelType>({
    {.name = "gpt2", .family = Family::gpt2, .layers = 12, .hidden = 768, .heads = 12, .vocab = 50257,
     .positions = 1024},
    {.name = "bert", .family = Family::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072, .vocab = 30522,
     .positions = 512},
    {.name = "roberta", .family = Family::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072,
     .vocab = 50265, .positions = 512, .unused_positions = 2},
    {.name = "xlm-roberta", .family = Family::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072,
     .vocab = 30522, .positions = 512, .unused_positions = 2},
    {.name = "llama", .ffn = 11008, .vocab = 32000, .bias_key = "attention_bias", .has_mlp_bias_key = true},
    // transformers loads a Mistral with `layer_types` as a Ministral, which follows them.
    {.name = "mistral", .kv_heads = 8, .ffn = 14336, .vocab = 32000, .windows = Windows::all_layers, .window = 4096,
     .reads_layer_types = true},
    {.name = "mixtral", .kv_heads = 8, .ffn = 14336, .vocab = 32000, .windows = Windows::all_layers, .experts = 8,
     .experts_per_token = 2},
    {.name = "qwen2", .kv_heads = 32, .ffn = 22016, .vocab = 151936, .qkv_bias = true,
     .windows = Windows::upper_layers, .window = 4096, .window_is_optional = true, .reads_layer_types = true},
    {.name = "qwen2_moe", .layers = 24, .hidden = 2048, .heads = 16, .kv_heads = 16, .ffn = 5632, .vocab = 151936,
     .qkv_bias = true, .bias_key = "qkv_bias", .windows = Windows::every_other_lower_layer, .window = 4096,
     .window_is_optional = true, .reads_layer_types = true, .experts = 60, .experts_per_token = 4, .expert_ffn = 1408,
     .shared_expert_ffn = 5632},
    {.name = "qwen3", .kv_heads = 32, .head_dim = 128, .ffn = 22016, .vocab = 151936, .bias_key = "attention_bias",
     .windows = Windows::upper_layers, .window = 4096, .window_is_optional = true, .reads_layer_types = true},
    {.name = "qwen3_moe", .layers = 24, .hidden = 2048, .kv_heads = 4, .ffn = 6144, .vocab = 151936,
     .bias_key = "attention_bias", .windows = Windows::all_layers, .window = 4096, .window_is_optional = true,
     .experts = 128, .experts_per_token = 8, .expert_ffn = 768}});
// clang-format on

/// A class whose name holds `mark` has this head.
struct Task {
  std::string_view mark;
  Head head = Head::vocabulary;
  int labels = 2;
  /// The class ignores the config's number of labels.
  bool fixed_labels = false;
  bool labels_tokens = false;
};

/// The first task that matches applies.
inline constexpr auto tasks = std::to_array<Task>({
    {.mark = "CausalLM"},
    {.mark = "MaskedLM"},
    {.mark = "LMHead"},
    {.mark = "DoubleHeads"},
    {.mark = "ForPreTraining"},
    {.mark = "SequenceClassification", .head = Head::classifier},
    {.mark = "TokenClassification", .head = Head::classifier, .labels_tokens = true},
    {.mark = "QuestionAnswering", .head = Head::classifier, .fixed_labels = true, .labels_tokens = true},
    {.mark = "NextSentencePrediction", .head = Head::classifier, .fixed_labels = true},
    {.mark = "MultipleChoice", .head = Head::classifier, .labels = 1, .fixed_labels = true},
    {.mark = "Reward", .head = Head::classifier, .labels = 1},
    {.mark = "ForScore", .head = Head::classifier, .labels = 1},
    {.mark = "Embedding", .head = Head::none},
    {.mark = "Model", .head = Head::none},
});

}  // namespace gputwin::inline workloads::hugging_face
