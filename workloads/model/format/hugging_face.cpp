#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/limits.hpp"
#include "base/transformed.hpp"
#include "workloads/model/format/model_format.hpp"

namespace gputwin::inline workloads {
namespace {

// The tables say what the classes of transformers 5.27 make of a config.json, and of the keys that it lacks.

enum class ModelFamily : std::uint8_t { gpt2, encoder, decoder };

/// Says which layers slide. Qwen's `max_window_layers` parts the lower layers from the upper ones.
enum class Windows : std::uint8_t { none, all_layers, upper_layers, every_other_lower_layer };

struct ModelType {
  std::string_view name;
  ModelFamily family = ModelFamily::decoder;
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
constexpr auto model_types = std::to_array<ModelType>({
    {.name = "gpt2", .family = ModelFamily::gpt2, .layers = 12, .hidden = 768, .heads = 12, .vocab = 50257,
     .positions = 1024},
    {.name = "bert", .family = ModelFamily::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072, .vocab = 30522,
     .positions = 512},
    {.name = "roberta", .family = ModelFamily::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072,
     .vocab = 50265, .positions = 512, .unused_positions = 2},
    {.name = "xlm-roberta", .family = ModelFamily::encoder, .layers = 12, .hidden = 768, .heads = 12, .ffn = 3072,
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
struct SavedTask {
  std::string_view mark;
  Head head = Head::vocabulary;
  int labels = 2;
  /// The class ignores the config's number of labels.
  bool fixed_labels = false;
  bool labels_tokens = false;
};

/// The first task that matches applies.
constexpr auto saved_tasks = std::to_array<SavedTask>({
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

class ConfigReader {
 public:
  ConfigReader(const Field& config, const ModelType& type) : config_(config), type_(type) {}

  Transformer read(Assumptions& assumed) {
    if (flag("add_cross_attention", false)) {
      config_.fail_at("add_cross_attention",
                      "cross-attention is not modelled; describe the nearest model as an object");
    }
    if (type_.family == ModelFamily::gpt2) read_gpt2();
    if (type_.family == ModelFamily::encoder) read_encoder();
    if (type_.family == ModelFamily::decoder) read_decoder();
    model_.blocks.append({attention_, type_.experts > 0 ? Mlp(read_experts()) : Mlp(dense_)}, layers_);
    if (!absent_sizes_.empty()) {
      assume(assumed, "model",
             fmt::format("the config has no {}, so transformers' defaults for {} apply; state them there",
                         fmt::join(absent_sizes_, ", "), type_.name));
    }
    return model_;
  }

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

  [[nodiscard]] int sliding_layers() const {
    constexpr int usual_window_layers = 28;
    if (const auto listed = config_.find("layer_types"); listed && type_.reads_layer_types) {
      constexpr auto kinds = std::to_array<std::string_view>({"full_attention", "sliding_attention"});
      const std::vector<Field> items = listed->items();
      if (std::ssize(items) != layers_) listed->fail(fmt::format("list a type for each of the {} layers", layers_));
      return static_cast<int>(
          std::ranges::count_if(items, [&](const Field& item) { return item.position_in(kinds) == 1; }));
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
  /// The file left these sizes to the defaults, although transformers always saves them.
  std::vector<std::string_view> absent_sizes_;
};

/// Gives the class that was saved, or an empty name.
std::string architecture_of(const Field& config) {
  const auto classes = config.find("architectures");
  const std::vector<Field> names = classes ? classes->one_or_many() : std::vector<Field>();
  return !names.empty() && names.front().is_text() ? names.front().text() : "";
}

int label_count(const Field& config, int fallback) {
  if (const auto names = config.find("id2label")) return std::max(1, static_cast<int>(names->members().size()));
  return config.has("num_labels") ? config["num_labels"].integer(1, limits::dimension) : fallback;
}

void read_head(const Field& config, OutputHead& head, Assumptions& assumed) {
  const std::string architecture = architecture_of(config);
  head.labels = label_count(config, head.labels);
  const auto* task = std::ranges::find_if(
      saved_tasks, [&](const auto& known) { return architecture.find(known.mark) != std::string::npos; });
  if (task == saved_tasks.end()) {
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
  const auto* type = std::ranges::find(model_types, name, &ModelType::name);
  if (type != model_types.end()) return *type;
  const auto names = transformed(model_types, &ModelType::name);
  const std::string architecture = architecture_of(config);
  config.fail_at("model_type",
                 fmt::format("the architecture {} is not modelled; use one of {}, or describe it as a model object",
                             printable(architecture.empty() ? name : architecture), fmt::join(names, ", ")));
}

}  // namespace

Transformer read_hugging_face_config(const Field& config, Assumptions& assumed) {
  Transformer model = ConfigReader(config, type_of(config)).read(assumed);
  read_head(config, model.head, assumed);
  return model;
}

}  // namespace gputwin::inline workloads
