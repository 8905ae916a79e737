#include <fmt/format.h>

#include "formats/scenario_format.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

/// Eight layers of 32 heads of 8, and 1,000 words.
constexpr std::string_view sizes = R"("num_hidden_layers": 8, "hidden_size": 256, "num_attention_heads": 32,
    "intermediate_size": 512, "vocab_size": 1000)";

Scenario scenario_with(std::string_view config, const std::vector<std::string>& overrides = {}) {
  return scenario_of(fmt::format(R"({{"cluster": {{"nodes": [{{"gpu": "A100", "gpus": 2}}]}}, "training": {{
      "model": {{{}}}, "sequence_length": 512, "global_batch": 4, "micro_batch": 1, "framework": "ddp"}}}})",
                                 config),
                     overrides);
}

const Training& training_of(const Scenario& scenario) { return std::get<Training>(scenario.workload); }

Transformer model_in(const Scenario& scenario) { return std::get<Transformer>(training_of(scenario).model.shape); }

Transformer small(std::string_view type, std::string_view keys = "") {
  return model_in(
      scenario_with(fmt::format(R"("model_type": "{}", {}{}{})", type, sizes, keys.empty() ? "" : ",", keys)));
}

Transformer of_class(std::string_view type, std::string_view name, std::string_view keys = R"("use_cache": true)") {
  return small(type, fmt::format(R"("architectures": ["{}"], {})", name, keys));
}

GroupedAttention attention_of(const Transformer& model) { return std::get<GroupedAttention>(model.blocks[0].mixer); }
Experts experts_of(const Transformer& model) { return std::get<Experts>(model.blocks[0].mlp); }

TEST(HuggingFace, GivesEachTypeItsOwnKeyValueHeads) {
  for (const auto& [type, heads] : std::map<std::string, int>{{"llama", 32},
                                                              {"mistral", 8},
                                                              {"mixtral", 8},
                                                              {"qwen2", 32},
                                                              {"qwen2_moe", 16},
                                                              {"qwen3", 32},
                                                              {"qwen3_moe", 4}}) {
    EXPECT_EQ(attention_of(small(type)).kv_heads, heads) << type;
    EXPECT_EQ(attention_of(small(type, R"("num_key_value_heads": null)")).kv_heads, 32) << type;
    EXPECT_EQ(attention_of(small(type, R"("num_key_value_heads": 2)")).kv_heads, 2) << type;
  }
  EXPECT_THAT(refusal_of([] { scenario_with(R"("model_type": "qwen2", "num_attention_heads": 4)"); }),
              HasSubstr("a qwen2 has 32 by default"));
}

TEST(HuggingFace, GivesEachTypeItsOwnWidthsAndBiases) {
  EXPECT_EQ(attention_of(small("qwen3")).head_dim, 128);
  EXPECT_EQ(attention_of(small("qwen3_moe")).head_dim, 8);
  EXPECT_EQ(experts_of(small("qwen2_moe")).shared_width, 5632);
  EXPECT_EQ(experts_of(small("qwen3_moe", R"("shared_expert_intermediate_size": 64)")).shared_width, 0);
  EXPECT_EQ(small("qwen2_moe").bias, Bias::qkv);
  EXPECT_EQ(small("qwen2_moe", R"("qkv_bias": false)").bias, Bias::none);
  EXPECT_EQ(small("qwen2", R"("attention_bias": false)").bias, Bias::qkv);
  EXPECT_EQ(small("mistral", R"("attention_bias": true)").bias, Bias::none);
  EXPECT_EQ(small("roberta", R"("max_position_embeddings": 514)").context, 512);
  EXPECT_TRUE(small("bert", R"("is_decoder": true)").causal);
  EXPECT_THAT(refusal_of([] { small("gpt2", R"("add_cross_attention": true)"); }), HasSubstr("cross-attention"));
}

TEST(HuggingFace, TakesAbsentSizesFromTheClassAndSaysSo) {
  for (const auto& [type, parameters] : std::map<std::string, double>{
           {"llama", 6'738'415'616}, {"mistral", 7'241'732'096}, {"mixtral", 46'702'792'704}, {"bert", 109'482'240}}) {
    const Scenario scenario = scenario_with(fmt::format(R"("model_type": "{}")", type));
    EXPECT_EQ(model_in(scenario).parameters(), parameters) << type;
    EXPECT_THAT(assumptions_of(scenario), Contains(HasSubstr("has no num_hidden_layers, hidden_size"))) << type;
  }
}

TEST(HuggingFace, SlidesInTheLayersThatTheTypeSays) {
  const auto sliding = [](std::string_view type, std::string_view keys) {
    const GroupedAttention attention = attention_of(small(type, keys));
    return attention.window == 0 ? 0 : 8 - attention.full_blocks_among(8);
  };
  EXPECT_EQ(attention_of(small("mistral")).window, 4096);
  EXPECT_EQ(sliding("mistral", ""), 8);
  EXPECT_EQ(sliding("mistral", R"("sliding_window": null)"), 0);
  EXPECT_EQ(sliding("mixtral", ""), 0);
  EXPECT_EQ(sliding("llama", R"("sliding_window": 64)"), 0);
  EXPECT_EQ(sliding("qwen2", R"("sliding_window": 64, "max_window_layers": 6)"), 0);
  EXPECT_EQ(sliding("qwen2", R"("use_sliding_window": true)"), 0);
  EXPECT_EQ(sliding("qwen2", R"("use_sliding_window": true, "max_window_layers": 6)"), 2);
  EXPECT_EQ(sliding("qwen2_moe", R"("use_sliding_window": true, "max_window_layers": 5)"), 3);
  EXPECT_EQ(sliding("qwen3_moe", R"("use_sliding_window": true, "max_window_layers": 6)"), 8);
  EXPECT_EQ(sliding("qwen3", R"("use_sliding_window": true, "layer_types": ["sliding_attention", "full_attention",
      "full_attention", "full_attention", "full_attention", "full_attention", "full_attention", "full_attention"])"),
            1);
}

TEST(HuggingFace, CountsTheWorkOfSlidingAndFullLayers) {
  const auto flops = [](int full_layers) {
    const TrainingResult result = train(scenario_with(fmt::format(
        R"("model_type": "qwen2", {}, "use_sliding_window": true, "sliding_window": 64, "max_window_layers": {})",
        sizes, full_layers)));
    return result.mfu * result.step_time.value();
  };
  EXPECT_LT(flops(0), flops(8));
  EXPECT_NEAR(flops(6) / (0.25 * flops(0) + 0.75 * flops(8)), 1, 1e-9);
}

TEST(Heads, FollowTheArchitecture) {
  constexpr double trunk = 1000 * 256 + 8 * (4 * 256 * 256 + 3 * 256 * 512 + 2 * 256) + 256;
  EXPECT_EQ(of_class("llama", "LlamaModel").parameters(), trunk);
  EXPECT_EQ(of_class("llama", "LlamaForCausalLM").parameters(), trunk + 1000 * 256);
  EXPECT_EQ(of_class("llama", "LlamaForSequenceClassification").parameters(), trunk + 2 * 256);
  EXPECT_EQ(of_class("llama", "LlamaForSequenceClassification", R"("id2label": {"0": "reward"})").parameters(),
            trunk + 256);
  EXPECT_EQ(of_class("llama", "LlamaForTokenClassification", R"("num_labels": 9)").parameters(), trunk + 9 * 257);
  EXPECT_EQ(of_class("llama", "LlamaRewardModel").parameters(), trunk + 256);
  EXPECT_EQ(of_class("llama", "LlamaModelForScore").parameters(), trunk + 256);
  EXPECT_EQ(of_class("llama", "LlamaForEmbedding").parameters(), trunk);
  EXPECT_EQ(of_class("gpt2", "GPT2LMHeadModel").head.kind, Head::vocabulary);

  const double encoder = of_class("bert", "BertModel").parameters();
  EXPECT_EQ(of_class("bert", "BertForSequenceClassification").parameters(), encoder + 2 * 257);
  EXPECT_EQ(of_class("bert", "BertForQuestionAnswering").parameters(), encoder - 256 * 257 + 2 * 257);
}

TEST(Heads, WithoutAVocabularySaveItsTimeMemoryAndTraffic) {
  const auto with = [](std::string_view head, std::string_view tied) {
    return train(scenario_with(
        fmt::format(R"("model_type": "llama", {}, "tie_word_embeddings": {})", sizes, tied),
        {fmt::format("training.head={}", head), "training.plan.pp=2", "training.model.vocab_size=100000"}));
  };
  for (const std::string_view head : {"classifier", "none"}) {
    EXPECT_LT(with(head, "false").step_time, with("vocabulary", "false").step_time) << head;
    EXPECT_LT(with(head, "false").peak_memory, with("vocabulary", "false").peak_memory) << head;
    EXPECT_EQ(with(head, "true").step_time, with(head, "false").step_time) << head;
  }
}

TEST(Heads, AreAGuessOnlyWithoutAnArchitecture) {
  const std::string config = fmt::format(R"("model_type": "llama", {})", sizes);
  EXPECT_THAT(assumptions_of(scenario_with(config)), Contains(HasSubstr(R"(give "head")")));
  EXPECT_THAT(training_of(scenario_with(config, {"training.head=none"})).assumed, IsEmpty());
  EXPECT_THAT(training_of(scenario_with(config + R"(, "architectures": ["LlamaModel"])")).assumed, IsEmpty());
}

TEST(Heads, AndWindowsSurviveBeingStored) {
  const Scenario scenario = scenario_with(fmt::format(R"("model_type": "qwen2", {}, "num_labels": 5,
      "architectures": ["Qwen2ForTokenClassification"], "use_sliding_window": true, "max_window_layers": 6)",
                                                      sizes));
  const Transformer stored = model_in(scenario_of(write_scenario(scenario).compact()));
  EXPECT_EQ(stored.parameters(), model_in(scenario).parameters());
  EXPECT_EQ(attention_of(stored).full_blocks_among(8), 6);
}

}  // namespace
}  // namespace gputwin
