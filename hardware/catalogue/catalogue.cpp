#include "hardware/catalogue/catalogue.hpp"

#include "base/io/data_files.hpp"
#include "hardware/catalogue/gpu_format.hpp"
#include "hardware/catalogue/profile_format.hpp"

namespace gputwin::catalogue {
namespace {

template <class Read>
auto read_entries(std::string_view file, Read read) {
  std::vector<std::invoke_result_t<Read, const Field&>> entries;
  for (const Field& definition : data_file(file).items()) entries.push_back(read(definition));
  return entries;
}

GpuEntry read_gpu_entry(const Field& definition) {
  GpuEntry entry{.gpu = {.name = definition["name"].text(), .family = definition["family"].text()},
                 .definition = definition};
  read_gpu_figures(definition, entry.gpu);
  for (const Profile& profile : profiles()) profile.apply_to(entry.gpu);
  for (const Field& alias : definition["aliases"].items()) entry.aliases.push_back(alias.text());
  return entry;
}

Framework read_framework(const Field& definition) {
  Framework framework{.name = definition["name"].text(), .description = definition["description"].text()};
  definition.read("zero", framework.zero, 0, 3);
  definition.read("overlap_dp", framework.overlap_dp);
  definition.read("reduces_in_fp32", framework.reduces_in_fp32);
  definition.read("reduces_bf16_in_fp32", framework.reduces_bf16_in_fp32);
  definition.read("accumulates_in_fp32", framework.accumulates_in_fp32);
  definition.read("casts_weights", framework.casts_weights);
  definition.read("fuses_accumulation", framework.fuses_accumulation);
  definition.read("overlaps_backward_tp", framework.overlaps_backward_tp);
  definition.read("overlaps_weight_gather", framework.overlaps_weight_gather);
  definition.read("overlaps_sends", framework.overlaps_sends);
  definition.read("vendor_attention", framework.vendor_attention);
  definition.read("efficient_attention", framework.efficient_attention);
  definition.read("exchanges_in_turn", framework.exchanges_in_turn);
  definition.read("fuses_softmax", framework.fuses_softmax);
  definition.read("bucket", framework.bucket);
  for (const Profile& profile : profiles()) profile.apply_to(framework.name, framework.constants);
  return framework;
}

}  // namespace

const std::vector<GpuEntry>& gpus() {
  static const auto entries = read_entries("gpus", read_gpu_entry);
  return entries;
}

const std::vector<Framework>& frameworks() {
  static const auto entries = read_entries("frameworks", read_framework);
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
