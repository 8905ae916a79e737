#pragma once

#include <string>
#include <vector>

#include "calibrate/import/findings.hpp"

namespace gputwin::calibrate {

/// This catalogue entry stands for a GPU that the files describe.
struct CardChoice {
  const GpuType* base = nullptr;
  /// This is the files' name for a GPU that the catalogue lacks, for which `base` stands in.
  std::string foreign_name;
  /// It is absent unless the files show it.
  std::optional<Bytes> memory;
  /// It is a card in a PCIe slot, whatever `base` is.
  bool is_card = false;
  /// It is empty where the files or the user settle the choice.
  std::string guess;
};

/// This chooses a card for each slot of each group. If it cannot, its InputError names the options that would.
std::vector<std::vector<CardChoice>> choose_cards(const std::vector<NodeFacts>& groups, const ImportHints& hints);

}  // namespace gputwin::calibrate
