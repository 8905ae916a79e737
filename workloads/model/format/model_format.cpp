#include "workloads/model/format/model_format.hpp"

#include <fmt/format.h>

#include "base/limits.hpp"
#include "workloads/model/catalogue.hpp"
#include "workloads/model/format/hugging_face.hpp"
#include "workloads/model/format/layer_list_format.hpp"

namespace gputwin::inline workloads {
namespace {

void read_heads(const Field& field, Transformer& model) {
  model.kv_heads = model.heads = field["heads"].integer(1, limits::dimension);
  field.read("kv_heads", model.kv_heads, 1, model.heads);
  if (model.heads % model.kv_heads != 0) {
    field.fail_at("kv_heads", fmt::format("use a divisor of the {} heads", model.heads));
  }
  if (!field.has("head_dim") && model.hidden % model.heads != 0) {
    field.fail_at("heads", fmt::format("use a divisor of the hidden size {}, or give \"head_dim\"", model.hidden));
  }
  model.head_dim = model.hidden / model.heads;
  field.read("head_dim", model.head_dim, 1, limits::dimension);
}

void read_experts(const Field& field, Transformer& model) {
  field.read("experts", model.experts, 0, limits::dimension);
  if (model.experts == 0) {
    for (const std::string_view key : {"experts_per_token", "expert_ffn", "shared_expert_ffn"}) {
      if (field.has(key)) field.fail_at(key, "the model has no \"experts\"; give their number, or remove this key");
    }
    return;
  }
  model.experts_per_token = field["experts_per_token"].integer(1, model.experts);
  model.expert_ffn = model.ffn;
  field.read("expert_ffn", model.expert_ffn, 1, limits::dimension);
  field.read("shared_expert_ffn", model.shared_expert_ffn, 0, limits::dimension);
}

void read_head(const Field& field, Transformer& model) {
  field.read("head", model.head);
  field.read("labels", model.labels, 1, limits::dimension);
  field.read("labels_tokens", model.labels_tokens);
}

Transformer read_transformer(const Field& field) {
  field.allow({"name",
               "layers",
               "hidden",
               "heads",
               "kv_heads",
               "head_dim",
               "ffn",
               "vocab",
               "mlp",
               "tied_embeddings",
               "bias",
               "positions",
               "context",
               "causal",
               "sliding_window",
               "experts",
               "experts_per_token",
               "expert_ffn",
               "shared_expert_ffn",
               "full_attention_layers",
               "head",
               "labels",
               "labels_tokens"});
  Transformer model{.layers = field["layers"].integer(1, limits::layers),
                    .hidden = field["hidden"].integer(1, limits::dimension),
                    .vocab = field["vocab"].integer(1, limits::dimension)};
  read_heads(field, model);
  model.ffn = 4 * model.hidden;
  field.read("ffn", model.ffn, 1, 4 * limits::dimension);
  field.read("mlp", model.mlp);
  field.read("tied_embeddings", model.tied_embeddings);
  field.read("bias", model.bias);
  field.read("positions", model.positions, 0, 2 * limits::dimension);
  field.read("context", model.context, 0, limits::dimension);
  field.read("causal", model.causal);
  field.read("sliding_window", model.sliding_window, 0, limits::dimension);
  field.read("full_attention_layers", model.full_attention_layers, 0, model.layers);
  read_experts(field, model);
  read_head(field, model);
  return model;
}

Json write_transformer(const Transformer& model) {
  Json json = Json::object({{"layers", model.layers},
                            {"hidden", model.hidden},
                            {"heads", model.heads},
                            {"kv_heads", model.kv_heads},
                            {"head_dim", model.head_dim},
                            {"ffn", model.ffn},
                            {"vocab", model.vocab},
                            {"mlp", name_of(model.mlp)},
                            {"tied_embeddings", model.tied_embeddings},
                            {"bias", name_of(model.bias)},
                            {"positions", model.positions},
                            {"context", model.context},
                            {"causal", model.causal},
                            {"sliding_window", model.sliding_window},
                            {"head", name_of(model.head)}});
  if (model.full_attention_layers > 0) json.set("full_attention_layers", model.full_attention_layers);
  if (model.head == Head::classifier) json.set("labels", model.labels).set("labels_tokens", model.labels_tokens);
  if (model.experts > 0) {
    json.set("experts", model.experts)
        .set("experts_per_token", model.experts_per_token)
        .set("expert_ffn", model.expert_ffn)
        .set("shared_expert_ffn", model.shared_expert_ffn);
  }
  return json;
}

Model read_object(const Field& field, Assumptions& assumed) {
  if (field.has("model_type") || field.has("architectures") || field.has("num_hidden_layers")) {
    return {field["model_type"].text(), read_hugging_face_config(field, assumed)};
  }
  return read_model_object(field);
}

Model read_model_file(std::filesystem::path path, Assumptions& assumed) {
  if (std::error_code error; std::filesystem::is_directory(path, error)) path /= "config.json";
  const Field file = Field::of_file(path);
  Model model = read_object(file, assumed);
  // A downloaded model is known by its folder.
  const std::filesystem::path folder = std::filesystem::absolute(path).lexically_normal().parent_path();
  if (!file.has("name")) model.name = (path.stem() == "config" ? folder.filename() : path.stem()).string();
  return model;
}

}  // namespace

Model read_model_object(const Field& field) {
  Model model{.name = "custom model"};
  field.read("name", model.name);
  if (field.has("input") || (field.has("layers") && field["layers"].is_list())) {
    model.shape = read_layer_list(field);
  } else {
    model.shape = read_transformer(field);
  }
  return model;
}

Model read_model(const Field& field, Assumptions& assumed) {
  if (field.is_object()) return read_object(field, assumed);
  const std::string name = field.text();
  if (lower_case(name).ends_with(".json") || name.find('/') != std::string::npos)
    return read_model_file(field.path(), assumed);
  const Model* model = catalogue::find_model(name);
  if (model == nullptr) {
    // A downloaded model's folder may be named without a slash.
    if (std::error_code error; std::filesystem::exists(field.folder() / name / "config.json", error) ||
                               std::filesystem::exists(std::filesystem::path(name) / "config.json", error))
      return read_model_file(field.path(), assumed);
    field.fail(fmt::format("unknown model; {} (`gputwin list models` shows them all; a config.json also works)",
                           catalogue::suggest_model(name)));
  }
  return *model;
}

Json write_model(const Model& model) {
  const Transformer* transformer = model.transformer();
  Json json =
      transformer != nullptr ? write_transformer(*transformer) : write_layer_list(std::get<LayerList>(model.shape));
  return json.set("name", model.name);
}

Schema model_schema() { return schemas::literal(Json::object()); }

}  // namespace gputwin::inline workloads
