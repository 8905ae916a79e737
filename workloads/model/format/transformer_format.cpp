#include <fmt/format.h>

#include <stdexcept>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "workloads/model/format/model_format.hpp"

namespace gputwin::inline workloads {
namespace {

/// A model object is read into this, and written from it.
struct TransformerObject {
  int layers = 1;
  int context = 0;
  int full_attention_layers = 0;
  Trunk trunk;
  Embedding embedding;
  OutputHead head;
  /// It starts with grouped attention and a dense MLP. A row may put another part in their place.
  Block block;
};

using TransformerKey = Key<TransformerObject>;

/// Experts keep the keys of the MLP that they replace.
template <class Part>
auto* described_part(auto& block) {
  if constexpr (std::same_as<Part, DenseMlp>) {
    if (auto* experts = part_of<Experts>(block)) return &experts->replaced;
  }
  return part_of<Part>(block);
}

template <class Part>
Part& part_for(const Field& key, Block& block) {
  if (Part* part = described_part<Part>(block)) return *part;
  key.fail(std::same_as<Part, Experts> ? R"(the model has no "experts"; give their number, or remove this key)"
                                       : "the model's blocks have another part in place of this one; remove this key");
}

/// Turns a row of a mixer or an MLP into one of the model. Without that part, the key is refused and not written.
template <class Part>
TransformerKey in_block(const Key<Part>& row) {
  const auto read = [row](const Field& field, TransformerObject& model, auto& context) {
    row.read(field, part_for<Part>(field, model.block), context);
  };
  const auto write = [row](const TransformerObject& model, auto& context) {
    const Part* part = described_part<Part>(model.block);
    return part != nullptr ? row.write(*part, context) : Json();
  };
  TransformerKey outer(row.name, row.schema, row.meaning, row.options, read, write);
  outer.initial = row.initial;
  return outer;
}

/// Every kind of mixer has heads.
TransformerKey heads_key(const Value<int>& value) {
  const auto read = [value](const Field& field, TransformerObject& model, auto& /*context*/) {
    std::visit([&](auto& mixer) { mixer.heads = value.read(field); }, model.block.mixer);
  };
  const auto write = [](const TransformerObject& model, auto& /*context*/) { return Json(model.block.heads()); };
  return {"heads", value.schema, "Attention has this many query heads.", {.required = true}, read, write};
}

TransformerKey experts_key(const Value<int>& value) {
  TransformerKey key = in_block(Key("experts", &Experts::count, value,
                                    "This many experts replace the MLP of every block.", {.by_default = "none"}));
  key.read = [value](const Field& field, TransformerObject& model, auto& /*context*/) {
    const int count = value.read(field);
    if (count > 0) model.block.mlp = Experts{.replaced = part_for<DenseMlp>(field, model.block), .count = count};
  };
  return key;
}

/// The row that chooses another kind of mixer or MLP comes first, so that the others find the part in its place.
const Keys<TransformerObject>& transformer_keys() {
  using Object = TransformerObject;
  using Grouped = GroupedAttention;
  const auto size = takes::integer(1, limits::dimension);
  const auto size_or_zero = takes::integer(0, limits::dimension);
  const KeyOptions required{.required = true};
  const auto has_classifier = [](const Object& model) { return model.head.kind == Head::classifier; };
  static const Keys<Object> keys(
      "transformer",
      Key("layers", &Object::layers, takes::integer(1, limits::layers), "The model has this many blocks.", required),
      within(&Object::trunk,
             Key("hidden", &Trunk::hidden, size, "This is the width of a token between blocks.", required)),
      heads_key(size),
      in_block(Key("kv_heads", &Grouped::kv_heads, size,
                   "The query heads share this many heads of keys and values, which must divide them.",
                   {.by_default = "heads"})),
      in_block(Key("head_dim", &Grouped::head_dim, size, "This is the width of one head.",
                   {.by_default = "hidden / heads"})),
      in_block(Key("ffn", &DenseMlp::width, takes::integer(1, 4 * limits::dimension),
                   "This is the inner width of the MLP.", {.by_default = "4 x hidden"})),
      within(&Object::trunk,
             Key("vocab", &Trunk::vocab, size,
                 "The vocabulary has this many words, and is padded to a multiple of 128 x tp.", required)),
      in_block(Key("mlp", &DenseMlp::activation, takes::choice<Activation>(),
                   "This is the activation of the MLP and of the experts.")),
      within(&Object::head,
             Key("tied_embeddings", &OutputHead::tied, takes::boolean(), "The output matrix is the embedding's.")),
      within(&Object::trunk, Key("bias", &Trunk::bias, takes::choice<Bias>(),
                                 "No layers have a bias, or those for queries, keys and values, or all.")),
      within(&Object::embedding, Key("positions", &Embedding::positions, takes::integer(0, 2 * limits::dimension),
                                     "The model learns this many rows of position embeddings.")),
      Key("context", &Object::context, size_or_zero, "This is the default sequence length, or 0 for none."),
      within(&Object::trunk, Key("causal", &Trunk::causal, takes::boolean(),
                                 "A token sees only those before it, unlike in an encoder.")),
      in_block(Key("sliding_window", &Grouped::window, size_or_zero,
                   "A query sees at most this many keys, or all of them with 0.")),
      within(&Object::head, Key("head", &OutputHead::kind, takes::choice<Head>(),
                                "The last block is followed by scores for the words, a classifier, or nothing.")),
      Key("full_attention_layers", &Object::full_attention_layers, takes::integer(0, limits::layers),
          "This many of the blocks see every key although there is a window.", {.written = Written::unless_default}),
      written_if(has_classifier, within(&Object::head, Key("labels", &OutputHead::labels, size,
                                                           "A classifier has this many outputs."))),
      written_if(has_classifier,
                 within(&Object::head, Key("labels_tokens", &OutputHead::labels_tokens, takes::boolean(),
                                           "A classifier labels each token and not the sequence."))),
      experts_key(size_or_zero),
      in_block(Key("experts_per_token", &Experts::per_token, size, "A token passes this many of the experts.",
                   {.by_default = "none, so a model with experts must give it"})),
      in_block(
          Key("expert_ffn", &Experts::width, size, "This is the inner width of an expert.", {.by_default = "ffn"})),
      in_block(Key("shared_expert_ffn", &Experts::shared_width, size_or_zero,
                   "Every token also passes an MLP of this width beside its experts.")),
      TransformerKey("name", takes::text().schema, "Results call the model by this name.",
                     {.by_default = "\"custom model\""}));
  return keys;
}

void complete_attention(const Field& field, const TransformerObject& model, GroupedAttention& attention) {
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
}

Transformer read_transformer(const Field& field) {
  TransformerObject object;
  transformer_keys().read(field, object);
  Block& block = object.block;
  if (const auto full = field.find("full_attention_layers")) part_for<GroupedAttention>(*full, block);
  if (auto* attention = part_of<GroupedAttention>(block)) complete_attention(field, object, *attention);
  if (auto* dense = described_part<DenseMlp>(block); dense != nullptr && !field.has("ffn"))
    dense->width = 4 * object.trunk.hidden;
  if (auto* experts = part_of<Experts>(block)) {
    experts->per_token = field["experts_per_token"].integer(1, experts->count);
    if (!field.has("expert_ffn")) experts->width = experts->replaced.width;
  }
  Transformer model{object.trunk, object.embedding, BlockList(), object.head, object.context};
  model.blocks.append(block, object.layers);
  return model;
}

Json write_transformer(const Transformer& model) {
  if (model.blocks.kinds().size() != 1)
    throw std::invalid_argument("a model object cannot describe blocks that differ");
  const int layers = model.blocks.size();
  const auto* attention = part_of<GroupedAttention>(model.blocks[0]);
  return transformer_keys().write(
      {.layers = layers,
       .context = model.context,
       .full_attention_layers = attention != nullptr ? attention->full_blocks_among(layers) : 0,
       .trunk = model,
       .embedding = model.embedding,
       .head = model.head,
       .block = model.blocks[0]});
}

}  // namespace

Value<Transformer> transformer_value() { return {read_transformer, write_transformer, transformer_keys().schema()}; }

}  // namespace gputwin::inline workloads
