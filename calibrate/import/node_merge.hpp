#pragma once

#include "calibrate/import/findings.hpp"
#include "hardware/catalogue/gpu_variants.hpp"

namespace gputwin::calibrate {

/// Compares and joins what different files say of a node.
class NodeMerger {
 public:
  /// Tells whether the two may have the same GPUs, in number and in kind.
  bool agree(const NodeFacts& a, const NodeFacts& b);
  /// Tells whether each GPU of the node with fewer is of a kind that the other has.
  bool share_kinds(const NodeFacts& a, const NodeFacts& b);
  /// Tells whether only a word of the site's own, which the catalogue lacks, names these GPUs.
  bool has_only_site_words(const NodeFacts& node);

  /// What `more` says wins, but for a name that says less.
  void merge(NodeFacts& into, const NodeFacts& more);
  /// Takes what `part` says of its GPUs to hold for each like one, and leaves their number and links as they are.
  void merge_cards(NodeFacts& into, const NodeFacts& part);

 private:
  bool may_be_same(const CardFacts& a, const CardFacts& b);
  void merge(CardFacts& into, const CardFacts& more);
  void merge_gpus(NodeFacts& into, const NodeFacts& more);

  catalogue::KnownVariants variants_;
};

void add_assumption(const Assumption& guess, Assumptions& assumed);

}  // namespace gputwin::calibrate
