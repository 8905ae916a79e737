#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/gpu.hpp"

namespace gputwin::catalogue {

/// Gives every entry that the name can stand for, in the catalogue's order: `a100_80gb` is a module or a card.
std::vector<const GpuType*> variants_named(std::string_view name);

/// Keeps the answers of `variants_named`, because files repeat few names.
class KnownVariants {
 public:
  const std::vector<const GpuType*>& of(const std::string& name) {
    const auto [known, is_new] = known_.try_emplace(name);
    if (is_new) known->second = variants_named(name);
    return known->second;
  }

 private:
  std::map<std::string, std::vector<const GpuType*>> known_;
};

/// Tells whether two names differ only in brands, punctuation and letter case.
bool spelt_alike(std::string_view name, std::string_view other);

/// Tells whether a site's word for a GPU is part of the driver's name, as Slurm asks of a type: `1080ti` of "GTX 1080
/// Ti".
bool is_part_of_name(std::string_view word, std::string_view name);

}  // namespace gputwin::catalogue
