#include "hardware/catalogue/catalogue.hpp"

#include "base/io/field.hpp"
#include "base/transformed.hpp"
#include "hardware/catalogue/gpu_format.hpp"
#include "hardware/catalogue/profile_format.hpp"

namespace gputwin::catalogue {
namespace {

GpuEntry read_gpu_entry(const Field& definition) {
  GpuEntry entry{.gpu = {.family = definition["family"].text()}, .definition = definition};
  gpu_keys().read_known(definition, entry.gpu);
  for (const Profile& profile : profiles()) profile.apply_to(entry.gpu);
  entry.aliases = transformed(definition["aliases"].items(), &Field::text);
  return entry;
}

const Keys<Framework>& framework_keys() {
  using F = Framework;
  const auto flag = takes::boolean();
  static const Keys<F> keys(
      "framework", Key("name", &F::name, takes::text(), "A training names the framework by this.", {.required = true}),
      Key("description", &F::description, takes::text(), "This says which software it is.", {.required = true}),
      Key("zero", &F::zero, takes::integer(0, 3), "A plan has this ZeRO stage by default."),
      Key("overlap_dp", &F::overlap_dp, flag, "A plan overlaps data-parallel traffic by default."),
      Key("reduces_in_fp32", &F::reduces_in_fp32, flag, "It reduces gradients in fp32 unless told otherwise."),
      Key("reduces_bf16_in_fp32", &F::reduces_bf16_in_fp32, flag,
          "It does so when it trains in bf16, whose few digits lose small gradients in a sum."),
      Key("accumulates_in_fp32", &F::accumulates_in_fp32, flag, "It keeps gradients in fp32 between microbatches."),
      Key("casts_weights", &F::casts_weights, flag,
          "It keeps fp32 weights and casts them on use, in place of 16-bit weights with an fp32 master copy."),
      Key("fuses_accumulation", &F::fuses_accumulation, flag,
          "The weight-gradient GEMM adds to the gradient itself, with no further kernel."),
      Key("overlaps_backward_tp", &F::overlaps_backward_tp, flag,
          "It runs a tensor-parallel collective of the backward pass beside the weight-gradient GEMM."),
      Key("overlaps_weight_gather", &F::overlaps_weight_gather, flag,
          "It gathers the weights that ZeRO 1 updated beside the next step's first forward pass."),
      Key("overlaps_sends", &F::overlaps_sends, flag, "It sends between interleaved stages beside compute."),
      Key("exchanges_in_turn", &F::exchanges_in_turn, flag,
          "A stage finishes its send or receive before it posts the other."),
      Key("fuses_softmax", &F::fuses_softmax, flag,
          "One kernel scales, masks and normalises the scores of standard attention."),
      Key("vendor_attention", &F::vendor_attention, flag, "It has attention kernels for each GPU generation."),
      Key("efficient_attention", &F::efficient_attention, flag,
          "It falls back on PyTorch's memory-efficient kernel where flash attention is absent."),
      Key("bucket", &F::bucket, takes::quantity<Bytes>(), "It reduces gradients once this much is ready."));
  return keys;
}

Framework read_framework(const Field& definition) {
  Framework framework;
  framework_keys().read(definition, framework);
  for (const Profile& profile : profiles()) profile.apply_to(framework.name, framework.constants);
  return framework;
}

}  // namespace

const std::vector<GpuEntry>& gpus() {
  static const auto entries = transformed(data_file("gpus").items(), read_gpu_entry);
  return entries;
}

const std::vector<Framework>& frameworks() {
  static const auto entries = transformed(data_file("frameworks").items(), read_framework);
  return entries;
}

const std::vector<Field>& node_presets() {
  static const auto entries = data_file("nodes").items();
  return entries;
}

const std::vector<Profile>& profiles() {
  static const std::vector entries{read_profile(data_file("assumed")), read_profile(data_file("fitted")),
                                   read_profile(data_file("power"))};
  return entries;
}

}  // namespace gputwin::catalogue
