#include "hardware/catalogue/catalogue.hpp"

#include <map>
#include <sstream>

#include "tests/support/support.hpp"
#include "workloads/model/format/model_format.hpp"

namespace gputwin {
namespace {

using testing::HasSubstr;

void expect_sources(const Field& entry) {
  std::map<std::string, int> cited;
  for (const auto& [figures, source] : entry["sources"].members()) {
    EXPECT_FALSE(source.text().empty());
    std::istringstream words(figures);
    for (std::string figure; words >> figure;) ++cited[figure];
  }
  const std::vector<std::string> labels{"name", "family",       "architecture", "aliases",
                                        "gpu",  "interconnect", "peer_to_peer", "sources"};
  for (const auto& [key, value] : entry.members()) {
    EXPECT_TRUE(cited[key] == 1 || std::ranges::count(labels, key) == 1) << entry["name"].text() << ' ' << key;
  }
}

TEST(Catalogue, HasASourceForEveryFigure) {
  for (const auto& entry : catalogue::gpus()) expect_sources(entry.definition);
  for (const Field& preset : catalogue::node_presets()) expect_sources(preset);
  for (const auto& entry : catalogue::models()) EXPECT_FALSE(entry.definition["source"].text().empty());
}

TEST(Catalogue, FindsGpusByLooseNames) {
  const std::map<std::string, std::string> names{{"NVIDIA H100 80GB HBM3", "H100-SXM5-80GB"},
                                                 {"h100", "H100-SXM5-80GB"},
                                                 {"H100 PCIe", "H100-PCIe-80GB"},
                                                 {"A100-40GB", "A100-SXM4-40GB"},
                                                 {"A100-SXM-80GB", "A100-SXM4-80GB"},
                                                 {"NVIDIA A100 80GB PCIe", "A100-PCIe-80GB"},
                                                 {"Tesla V100-SXM2-16GB", "V100-SXM2-16GB"},
                                                 {"V100", "V100-SXM2-32GB"},
                                                 {"NVIDIA GeForce RTX 2080 Ti", "RTX-2080Ti"},
                                                 {"4090", "RTX-4090"},
                                                 {"a10", "A10"}};
  for (const auto& [loose, proper] : names) {
    const GpuType* gpu = catalogue::find_gpu(loose);
    EXPECT_EQ(gpu != nullptr ? gpu->name : "none", proper) << loose;
  }
  for (const char* other : {"", "NVIDIA", "A100-64GB", "RTX 3090 Ti", "L40", "A10G", "80GB"}) {
    EXPECT_EQ(catalogue::find_gpu(other), nullptr) << other;
  }
}

/// The counts of the published checkpoints.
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

Model model_in(const std::filesystem::path& file) { return model_of(Field(Json(file.string()), "test.json")); }

TEST(Models, ComeFromRealHuggingFaceConfigs) {
  const auto folder = shared_path("data/fabric/hf-config");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no " << folder;
  for (const auto& [name, count] : published_parameters()) {
    // BERT's config is of a classifier with two labels, which the published count leaves out.
    const double classifier = name == "bert-base" ? 2 * 769 : 0;
    EXPECT_NEAR(model_in(folder / (name + ".json")).parameters() / (count + classifier), 1, 1e-6) << name;
  }
  EXPECT_THAT(refusal_of([&] { model_in(folder / "deepseek-v3.json"); }), HasSubstr("DeepseekV3ForCausalLM"));
}

TEST(Models, ComeFromADownloadedFolder) {
  const Scratch scratch;
  const std::filesystem::path config =
      scratch.write("my-gpt/config.json", R"({"model_type": "gpt2", "n_inner": null})");
  const Model model = model_in(config.parent_path());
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

}  // namespace
}  // namespace gputwin
