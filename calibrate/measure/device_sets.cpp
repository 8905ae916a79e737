#include "calibrate/measure/device_sets.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "calibrate/import/tool_output.hpp"

namespace gputwin::calibrate {

std::vector<DeviceSet> device_sets(std::string_view listing, const std::optional<std::string>& visible) {
  const auto allows = [&](std::string_view id) {
    return !visible || contains("," + *visible + ",", fmt::format(",{},", id));
  };
  std::vector<DeviceSet> sets;
  std::vector<std::string_view> whole;
  std::string_view card;
  std::string_view card_id;
  bool card_allowed = false;
  const ToolOutput output{std::string(listing), "nvidia-smi -L"};
  for (const std::string_view line : output.lines()) {
    const Words words = split(line);
    const std::string_view id = between(line, "(UUID:", ")");
    if (words.size() < 3 || id.empty()) continue;
    if (words[0] == "GPU") {
      card = between(line, ": ", "(UUID:");
      card_id = id;
      card_allowed = allows(id) || allows(words[1].substr(0, words[1].find(':')));
      if (card_allowed) whole.push_back(id);
    } else if (words[0] == "MIG") {
      std::erase(whole, card_id);
      DeviceSet slice{fmt::format("a {} slice of the {}", words[1], card), std::string(id)};
      if ((card_allowed || allows(id)) && std::ranges::count(sets, slice.name, &DeviceSet::name) == 0)
        sets.push_back(std::move(slice));
    }
  }
  if (!sets.empty() && !whole.empty())
    sets.insert(sets.begin(), {"the whole GPUs", fmt::format("{}", fmt::join(whole, ","))});
  return sets;
}

}  // namespace gputwin::calibrate
