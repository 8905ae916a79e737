#include <fmt/format.h>

#include <stdexcept>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "workloads/model/format/shape_formats.hpp"

namespace gputwin::inline workloads {
namespace {

/// A model object is read into this, and written from it. The keys of the usual parts lie among the model's own.
struct TransformerObject {
  int layers = 1;
  int context = 0;
  int full_attention_layers = 0;
  Trunk trunk;
  Embedding embedding;
  GroupedAttention attention;
  DenseMlp dense;
  Experts experts{.count = 0};
  OutputHead head;
  /// The row of any other kind of mixer or MLP sets its part in this block, and the usual part is then left out.
  Block block;
};

using TransformerKey = Key<TransformerObject>;

bool has_classifier(const TransformerObject& model) { return model.head.kind == Head::classifier; }
bool has_experts(const TransformerObject& model) { return model.experts.count > 0; }

const Keys<TransformerObject>& transformer_keys() {
  using Object = TransformerObject;
  using Grouped = GroupedAttention;
  const auto size = takes::integer(1, limits::dimension);
  const auto size_or_zero = takes::integer(0, limits::dimension);
  const KeyOptions required{.required = true};
  static const Keys<Object> keys(
      "transformer",
      Key("layers", &Object::layers, takes::integer(1, limits::layers), "The model has this many blocks.", required),
      within(&Object::trunk,
             Key("hidden", &Trunk::hidden, size, "This is the width of a token between blocks.", required)),
      within(&Object::attention, Key("heads", &Grouped::heads, size, "Attention has this many query heads.", required)),
      within(&Object::attention,
             Key("kv_heads", &Grouped::kv_heads, size,
                 "The query heads share this many heads of keys and values, which must divide them.",
                 {.by_default = "heads"})),
      within(&Object::attention, Key("head_dim", &Grouped::head_dim, size, "This is the width of one head.",
                                     {.by_default = "hidden / heads"})),
      within(&Object::dense, Key("ffn", &DenseMlp::width, takes::integer(1, 4 * limits::dimension),
                                 "This is the inner width of the MLP.", {.by_default = "4 x hidden"})),
      within(&Object::trunk,
             Key("vocab", &Trunk::vocab, size,
                 "The vocabulary has this many words, and is padded to a multiple of 128 x tp.", required)),
      within(&Object::dense, Key("mlp", &DenseMlp::activation, takes::choice<Activation>(),
                                 "This is the activation of the MLP and of the experts.")),
      within(&Object::head,
             Key("tied_embeddings", &OutputHead::tied, takes::boolean(), "The output matrix is the embedding's.")),
      within(&Object::trunk, Key("bias", &Trunk::bias, takes::choice<Bias>(), "These layers have a bias.")),
      within(&Object::embedding, Key("positions", &Embedding::positions, takes::integer(0, 2 * limits::dimension),
                                     "The model learns this many rows of position embeddings.")),
      Key("context", &Object::context, size_or_zero, "This is the default sequence length, or 0 for none."),
      within(&Object::trunk, Key("causal", &Trunk::causal, takes::boolean(),
                                 "A token sees only those before it, unlike in an encoder.")),
      within(&Object::attention, Key("sliding_window", &Grouped::window, size_or_zero,
                                     "A query sees at most this many keys, or all of them with 0.")),
      within(&Object::head, Key("head", &OutputHead::kind, takes::choice<Head>(), "This follows the last block.")),
      Key("full_attention_layers", &Object::full_attention_layers, takes::integer(0, limits::layers),
          "This many of the blocks see every key although there is a window.", {.written = Written::unless_default}),
      written_if(has_classifier, within(&Object::head, Key("labels", &OutputHead::labels, size,
                                                           "A classifier has this many outputs."))),
      written_if(has_classifier,
                 within(&Object::head, Key("labels_tokens", &OutputHead::labels_tokens, takes::boolean(),
                                           "A classifier labels each token and not the sequence."))),
      written_if(has_experts, within(&Object::experts,
                                     Key("experts", &Experts::count, size_or_zero,
                                         "This many experts replace the MLP of every block.", {.by_default = "none"}))),
      written_if(has_experts,
                 within(&Object::experts,
                        Key("experts_per_token", &Experts::per_token, size, "A token passes this many of the experts.",
                            {.by_default = "none, so a model with experts must give it"}))),
      written_if(has_experts,
                 within(&Object::experts, Key("expert_ffn", &Experts::width, size,
                                              "This is the inner width of an expert.", {.by_default = "ffn"}))),
      written_if(has_experts,
                 within(&Object::experts, Key("shared_expert_ffn", &Experts::shared_width, size_or_zero,
                                              "Every token also passes an MLP of this width beside its experts."))),
      TransformerKey("name", takes::text().schema, "Results call the model by this name.",
                     {.by_default = "\"custom model\""}));
  return keys;
}

GroupedAttention completed_attention(const Field& field, const TransformerObject& model) {
  GroupedAttention attention = model.attention;
  if (!field.has("kv_heads")) attention.kv_heads = attention.heads;
  if (attention.heads % attention.kv_heads != 0) {
    field.fail_at("kv_heads", fmt::format("use a divisor of the {} heads", attention.heads));
  }
  if (!field.has("head_dim")) {
    const int hidden = model.trunk.hidden;
    if (hidden % attention.heads != 0) {
      field.fail_at("heads", fmt::format(R"(use a divisor of the hidden size {}, or give "head_dim")", hidden));
    }
    attention.head_dim = hidden / attention.heads;
  }
  if (model.full_attention_layers > model.layers) {
    field.fail_at("full_attention_layers", fmt::format("use at most the {} layers", model.layers));
  }
  attention.full_share = 1.0 * model.full_attention_layers / model.layers;
  return attention;
}

Mlp completed_mlp(const Field& field, const TransformerObject& model) {
  DenseMlp dense = model.dense;
  if (!field.has("ffn")) dense.width = 4 * model.trunk.hidden;
  if (!has_experts(model)) {
    for (const std::string_view key : {"experts_per_token", "expert_ffn", "shared_expert_ffn"}) {
      if (field.has(key)) field.fail_at(key, R"(the model has no "experts"; give their number, or remove this key)");
    }
    return dense;
  }
  Experts experts = model.experts;
  experts.replaced = dense;
  experts.per_token = field["experts_per_token"].integer(1, experts.count);
  if (!field.has("expert_ffn")) experts.width = dense.width;
  return experts;
}

}  // namespace

Transformer read_transformer(const Field& field) {
  TransformerObject object;
  transformer_keys().read(field, object);
  Block& block = object.block;
  if (block.part<GroupedAttention>() != nullptr) block.mixer = completed_attention(field, object);
  if (block.part<DenseMlp>() != nullptr) block.mlp = completed_mlp(field, object);
  Transformer model{object.trunk, object.embedding, BlockList(), object.head, object.context};
  model.blocks.append(block, object.layers);
  return model;
}

Json write_transformer(const Transformer& model) {
  if (model.blocks.kinds().size() != 1)
    throw std::invalid_argument("a model object cannot describe blocks that differ");
  const Block& block = model.blocks[0];
  TransformerObject object{.layers = model.blocks.size(),
                           .context = model.context,
                           .trunk = model,
                           .embedding = model.embedding,
                           .head = model.head,
                           .block = block};
  object.attention.heads = block.heads();
  if (const auto* attention = block.part<GroupedAttention>()) object.attention = *attention;
  object.full_attention_layers = object.attention.full_blocks_among(object.layers);
  if (const auto* experts = block.part<Experts>()) object.experts = *experts;
  const auto* dense = block.part<DenseMlp>();
  object.dense = dense != nullptr ? *dense : object.experts.replaced;
  return transformer_keys().write(object);
}

Schema transformer_schema() { return transformer_keys().schema(); }

}  // namespace gputwin::inline workloads
