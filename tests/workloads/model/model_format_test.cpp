#include "workloads/model/format/model_format.hpp"

#include <fmt/format.h>

#include <map>

#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::HasSubstr;

/// These are the counts of the published checkpoints.
const std::map<std::string, double>& published_parameters() {
  static const std::map<std::string, double> counts{
      {"bert-base", 109'482'240},        {"llama-2-7b", 6'738'415'616},    {"llama-3.1-8b", 8'030'261'248},
      {"llama-3.1-70b", 70'553'706'496}, {"mixtral-8x7b", 46'702'792'704}, {"llama-3.1-405b", 405'853'388'800},
      {"qwen3-30b-a3b", 30'532'122'624}};
  return counts;
}

TEST(Models, HaveTheirPublishedParameterCounts) {
  for (const auto& [name, count] : published_parameters()) {
    EXPECT_NEAR(catalogue::find_model(name)->parameters() / count, 1, 1e-6) << name;
  }
  EXPECT_EQ(catalogue::find_model("GPT-2")->parameters(), 124'439'808);
  EXPECT_EQ(catalogue::find_model("ResNet50")->parameters(), 25'557'032);
}

Model model_of(const Field& field) {
  Assumptions assumed;
  return read_model(field, assumed);
}

Model model_in_file(const std::filesystem::path& file) { return model_of(Field(Json(file.string()), "test.json")); }

TEST(Models, ComeFromRealHuggingFaceConfigs) {
  const auto folder = shared_path("data/fabric/hf-config");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "needs the public data in " << folder;
  for (const auto& [name, count] : published_parameters()) {
    // BERT's config is of a classifier with two labels, which the published count leaves out.
    const double classifier = name == "bert-base" ? 2 * 769 : 0;
    EXPECT_NEAR(model_in_file(folder / (name + ".json")).parameters() / (count + classifier), 1, 1e-6) << name;
  }
  EXPECT_THAT(refusal_of([&] { model_in_file(folder / "deepseek-v3.json"); }), HasSubstr("DeepseekV3ForCausalLM"));
}

TEST(Models, ComeFromADownloadedFolder) {
  const Scratch scratch;
  const std::filesystem::path config =
      scratch.write("my-gpt/config.json", R"({"model_type": "gpt2", "n_inner": null})");
  const Model model = model_in_file(config.parent_path());
  EXPECT_EQ(model.name, "my-gpt");
  EXPECT_EQ(model.parameters(), 124'439'808);
  EXPECT_THAT(refusal_of([] { model_of(field_of(R"({"model_type": "mamba"})")); }), HasSubstr("mamba is not modelled"));
}

TEST(Models, FollowTheTensorThroughALayerList) {
  const Model model = model_of(field_of(R"({"input": [3, 32, 32], "layers": [
      {"type": "conv", "channels": 8, "kernel": 3, "stride": 2},
      {"type": "conv", "channels": 99, "kernel": 1, "branch": true, "norm": false},
      {"type": "pool"}, {"type": "linear", "features": 10}]})"));
  const auto& layers = std::get<LayerList>(model.shape).layers;
  EXPECT_EQ(layers[0].flops, Flops(2 * 16 * 16 * 8 * 27));
  EXPECT_EQ(layers[2].input.elements(), 8 * 16 * 16);
  EXPECT_EQ(model.parameters(), (8 * 27 + 16) + (99 * 8 + 99) + (8 * 10 + 10));
}

TEST(Models, ReadBackAsTheyAreWritten) {
  for (const auto& [model, definition] : catalogue::models()) {
    const Model read = model_of(Field(write_model(model), "test.json"));
    EXPECT_EQ(write_model(read).compact(), write_model(model).compact());
    EXPECT_EQ(read.training_flops(1024, 0), model.training_flops(1024, 0)) << model.name;
  }
}

TEST(Models, RefuseKeysThatContradictEachOther) {
  for (const auto& [keys, advice] :
       std::map<std::string, std::string>{{R"("kv_heads": 8)", "use a divisor of the 4 heads"},
                                          {R"("full_attention_layers": 3)", "use at most the 2 layers"},
                                          {R"("expert_ffn": 8)", R"(the model has no "experts")"},
                                          {R"("experts": 2)", "this key is required"},
                                          {R"("experts": 2, "experts_per_token": 3)", "from 1 to 2"}}) {
    const std::string model = fmt::format(R"({{"layers": 2, "hidden": 64, "heads": 4, "vocab": 9, {}}})", keys);
    EXPECT_THAT(refusal_of([&] { model_of(field_of(model)); }), HasSubstr(advice));
  }
}

TEST(Models, RefuseALayerThatDoesNotSuitItsTypeOrItsInput) {
  for (const auto& [layer, advice] : std::map<std::string, std::string>{
           {R"("type": "linear", "features": 2, "kernel": 1)", "unknown key"},
           {R"("type": "pool", "stride": 2)", "this key is required"},
           {R"("type": "pool", "kernel": 9, "padding": 0)", "the input is only 8 x 8"},
           {R"("type": "conv", "channels": 4, "kernel": 1, "groups": 2)", "both 3 input and 4 output channels"},
           {R"("repeat": 2, "layers": [])", "list at least one layer"}}) {
    const std::string model = fmt::format(R"({{"input": [3, 8, 8], "layers": [{{{}}}]}})", layer);
    EXPECT_THAT(refusal_of([&] { model_of(field_of(model)); }), HasSubstr(advice));
  }
}

}  // namespace
}  // namespace gputwin
