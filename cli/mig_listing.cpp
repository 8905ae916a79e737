#include <fmt/format.h>

#include <map>

#include "base/io/quantity_text.hpp"
#include "cli/description.hpp"
#include "hardware/mig.hpp"

namespace gputwin::cli {
namespace {

std::string card_text(int index, const MigSetup::Card& card, const GpuType& gpu) {
  std::string text = fmt::format("GPU {}: NVIDIA {}\n", index, printable(gpu.name));
  if (!card.slices) return text;
  const MigGeometry& geometry = *mig_geometry(gpu);
  const std::vector<std::string>& slices = *card.slices;
  const std::vector<int> starts = geometry.place(slices).value_or(std::vector<int>());
  for (std::size_t device = 0; device < starts.size(); ++device) {
    text += fmt::format("  MIG {:<11} Device {:>2}: (placement {}:{})\n", slices[device], device, starts[device],
                        geometry.find(slices[device])->width);
  }
  return text;
}

std::string resources_text(const NodeGroup& group, const MigSetup& mig, const Cluster& cluster) {
  std::map<std::string_view, int> counts;
  for (int slot = 0; slot < group.gpus(); ++slot) {
    if (mig.slots[slot].present) ++counts[resource_of(group.slots[slot], cluster)];
  }
  std::string text = "Each node offers:\n";
  for (const auto& [resource, count] : counts) text += fmt::format("  {}: {}\n", resource, count);
  return text;
}

}  // namespace

std::string describe_mig(const Cluster& cluster) {
  std::string text;
  for (const NodeGroup& group : cluster.groups) {
    if (!group.mig) continue;
    const MigSetup& mig = *group.mig;
    text += fmt::format("\nMIG on \"{}\", {} strategy{}:\n", group.name, name_of(mig.strategy),
                        mig.reconfigure ? ", idle GPUs cut anew in " + to_text(*mig.reconfigure) : "");
    for (int card = 0; card < group.cards(); ++card)
      text += card_text(card, mig.cards[card], cluster.gpu_types[group.card_type(card)]);
    text += resources_text(group, mig, cluster);
  }
  return text;
}

}  // namespace gputwin::cli
