#include "workloads/model/catalogue.hpp"

#include <algorithm>

#include "base/io/data_files.hpp"
#include "hardware/catalogue/gpu_variants.hpp"
#include "workloads/model/format/model_format.hpp"

namespace gputwin::catalogue {

const std::vector<ModelEntry>& models() {
  static const auto entries = [] {
    std::vector<ModelEntry> read;
    for (const Field& definition : data_file("models").items()) {
      read.push_back({read_model_object(definition["model"]), definition});
      read.back().model.name = definition["name"].text();
    }
    return read;
  }();
  return entries;
}

const Model* find_model(std::string_view name) {
  const auto found =
      std::ranges::find_if(models(), [&](const ModelEntry& entry) { return spelt_alike(entry.model.name, name); });
  return found == models().end() ? nullptr : &found->model;
}

std::string suggest_model(std::string_view name) {
  std::vector<std::string_view> known;
  for (const ModelEntry& entry : models()) known.emplace_back(entry.model.name);
  return suggest(name, known);
}

}  // namespace gputwin::catalogue
