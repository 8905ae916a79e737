// Finds catalogue entries by the names that people and tools give them.

#include <algorithm>
#include <array>
#include <cctype>

#include "hardware/catalogue/catalogue.hpp"

namespace gputwin::catalogue {
namespace {

using Words = std::vector<std::string>;

/// Splits "NVIDIA GeForce RTX 2080 Ti" into rtx, 2080 and ti.
Words words_of(std::string_view name) {
  constexpr auto brands = std::to_array<std::string_view>({"", "nvidia", "tesla", "geforce", "amd", "instinct"});
  Words words(1);
  for (const char letter : lower_case(name)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      words.back() += letter;
    } else {
      words.emplace_back();
    }
  }
  std::erase_if(words, [&](const std::string& word) { return std::ranges::find(brands, word) != brands.end(); });
  return words;
}

std::string squeezed(std::string_view name) {
  std::string joined;
  for (const std::string& word : words_of(name)) joined += word;
  return joined;
}

/// Tells whether a word describes this variant: `sxm` stands for any SXM socket, and `80` or `80g` for `80gb`.
bool describes(const std::string& word, const GpuEntry& entry) {
  Words known = words_of(entry.gpu.name);
  for (const std::string& alias : entry.aliases) std::ranges::copy(words_of(alias), std::back_inserter(known));
  return std::ranges::any_of(known, [&](const std::string& own) {
    return own == word || own == word + "gb" || own == word + "b" || (word == "sxm" && own.starts_with(word));
  });
}

bool names_family(const std::string& word, const GpuType& gpu) {
  return word == squeezed(gpu.family) || "rtx" + word == squeezed(gpu.family);
}

bool names_variant(const std::string& word, const GpuEntry& entry) {
  const auto is_word = [&](const std::string& name) { return squeezed(name) == word; };
  return is_word(entry.gpu.name) || std::ranges::any_of(entry.aliases, is_word);
}

}  // namespace

const GpuType* find_gpu(std::string_view name) {
  const auto exact = std::ranges::find_if(gpus(), [&](const GpuEntry& entry) { return entry.gpu.name == name; });
  if (exact != gpus().end()) return &exact->gpu;
  const std::string wanted = squeezed(name);
  for (const GpuEntry& entry : gpus()) {
    if (names_variant(wanted, entry) || names_family(wanted, entry.gpu)) return &entry.gpu;
  }
  const Words words = words_of(name);
  for (const GpuEntry& entry : gpus()) {
    if (std::ranges::any_of(words, [&](const std::string& word) { return names_family(word, entry.gpu); }) &&
        std::ranges::all_of(words, [&](const std::string& word) { return describes(word, entry); })) {
      return &entry.gpu;
    }
  }
  return nullptr;
}

std::string family_named(std::string_view name) {
  const GpuType* gpu = find_gpu(name);
  return gpu != nullptr && names_family(squeezed(name), *gpu) ? gpu->family : "";
}

std::vector<const GpuType*> variants_named(std::string_view name) {
  const GpuType* usual = name.empty() ? nullptr : find_gpu(name);
  if (usual == nullptr) return {};
  const std::string wanted = squeezed(name);
  const bool whole_family = names_family(wanted, *usual);
  const Words words = words_of(name);
  std::vector<const GpuType*> variants;
  for (const GpuEntry& entry : gpus()) {
    if (entry.gpu.family != usual->family) continue;
    // The driver calls one variant "NVIDIA H200", whereas a site's "h200" may be any.
    const bool as_printed = std::ranges::count(entry.aliases, name) > 0;
    if (as_printed || (!whole_family && names_variant(wanted, entry))) return {&entry.gpu};
    if (whole_family || std::ranges::all_of(words, [&](const std::string& word) { return describes(word, entry); }))
      variants.push_back(&entry.gpu);
  }
  return variants;
}

bool spelt_alike(std::string_view name, std::string_view other) {
  const std::string letters = squeezed(name);
  return letters.empty() ? lower_case(name) == lower_case(other) : letters == squeezed(other);
}

bool is_part_of_name(std::string_view word, std::string_view name) {
  const std::string part = squeezed(word);
  const std::string whole = squeezed(name);
  const std::size_t start = whole.find(part);
  if (part.empty() || start == std::string::npos) return false;
  // An a40 is no RTX A4000.
  const auto is_digit = [](char letter) { return std::isdigit(static_cast<unsigned char>(letter)) != 0; };
  const std::size_t end = start + part.size();
  std::size_t word_end = 0;
  for (const std::string& own : words_of(name)) {
    if (word_end < end) word_end += own.size();
  }
  return word_end == end || !is_digit(whole[end]) || !is_digit(part.back());
}

std::string suggest_gpu(std::string_view name) {
  std::vector<std::string_view> known;
  for (const GpuEntry& entry : gpus()) {
    if (std::ranges::find(known, entry.gpu.family) == known.end()) known.emplace_back(entry.gpu.family);
  }
  for (const GpuEntry& entry : gpus()) {
    if (entry.gpu.name != entry.gpu.family) known.emplace_back(entry.gpu.name);
  }
  return suggest(name, known);
}

}  // namespace gputwin::catalogue
