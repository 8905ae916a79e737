#include <algorithm>

#include "calibrate/import/inventory.hpp"

namespace gputwin::calibrate {
namespace {

template <class Facts, class... Members>
void take_given(Facts& into, const Facts& more, Members... members) {
  const auto take = [&](auto member) {
    if (more.*member) into.*member = more.*member;
  };
  (take(members), ...);
}

}  // namespace

bool NodeMerger::may_be_same(const CardFacts& a, const CardFacts& b) {
  if (a.label() == b.label() || a.label().empty() || b.label().empty()) return true;
  const auto& first = variants_.of(a.label());
  const auto& second = variants_.of(b.label());
  if (!first.empty() && !second.empty()) return std::ranges::find_first_of(first, second) != first.end();
  return catalogue::spelt_alike(a.label(), b.label()) ||
         (a.name.empty() && catalogue::is_part_of_name(a.type, b.label())) ||
         (b.name.empty() && catalogue::is_part_of_name(b.type, a.label()));
}

bool NodeMerger::agree(const NodeFacts& a, const NodeFacts& b) {
  if (a.gpus.size() < b.gpus.size()) return a.may_have_more_gpus && share_kinds(a, b);
  if (b.gpus.size() < a.gpus.size()) return b.may_have_more_gpus && share_kinds(a, b);
  return share_kinds(a, b) && share_kinds(b, a);
}

bool NodeMerger::share_kinds(const NodeFacts& a, const NodeFacts& b) {
  const NodeFacts& fewer = a.gpus.size() <= b.gpus.size() ? a : b;
  const NodeFacts& other = &fewer == &a ? b : a;
  // Slurm lists a node's GPUs by type and the driver by bus, so their order does not count.
  return !fewer.gpus.empty() && std::ranges::all_of(fewer.gpus, [&](const CardFacts& card) {
    return std::ranges::any_of(other.gpus, [&](const CardFacts& known) { return may_be_same(card, known); });
  });
}

bool NodeMerger::has_only_site_words(const NodeFacts& node) {
  return !node.gpus.empty() && std::ranges::all_of(node.gpus, [&](const CardFacts& card) {
    return card.name.empty() && !card.type.empty() && variants_.of(card.type).empty();
  });
}

void NodeMerger::merge(CardFacts& into, const CardFacts& more) {
  const auto says_more = [&](const std::string& name, const std::string& known) {
    if (name == known || name.empty()) return false;
    if (known.empty()) return true;
    const std::size_t meanings = variants_.of(name).size();
    return meanings > 0 && (variants_.of(known).empty() || meanings < variants_.of(known).size());
  };
  if (says_more(more.name, into.name)) into.name = more.name;
  if (says_more(more.type, into.type)) into.type = more.type;
  take_given(into, more, &CardFacts::compute_capability, &CardFacts::memory, &CardFacts::tdp, &CardFacts::power_limit,
             &CardFacts::pcie_bandwidth, &CardFacts::link_bandwidth);
}

void NodeMerger::merge_cards(NodeFacts& into, const NodeFacts& part) {
  if (part.gpus.empty()) return;
  // The driver knows what is in a node better than a site's word that fits none of it.
  const bool misnamed = !share_kinds({.gpus = {part.gpus.front()}}, into);
  for (std::size_t slot = 0; slot < into.gpus.size(); ++slot) {
    CardFacts& card = into.gpus[slot];
    const CardFacts& nearest = part.gpus[std::min(slot, part.gpus.size() - 1)];
    const auto is_like = [&](const CardFacts& other) { return may_be_same(card, other); };
    if (is_like(nearest) || (misnamed && card.name.empty())) {
      merge(card, nearest);
    } else if (const auto like = std::ranges::find_if(part.gpus, is_like); like != part.gpus.end()) {
      merge(card, *like);
    }
  }
}

void NodeMerger::merge_gpus(NodeFacts& into, const NodeFacts& more) {
  if (more.gpus.empty()) return;
  // Slurm offers jobs only the GPUs that slurm.conf counts, whatever else the node has.
  const bool counted = into.in_slurm && !into.gpus.empty() && !into.may_have_more_gpus;
  into.may_have_more_gpus = more.may_have_more_gpus && (into.may_have_more_gpus || into.gpus.empty());
  if (!counted && into.gpus.size() < more.gpus.size()) {
    const NodeFacts part{.gpus = into.gpus};
    into.gpus = more.gpus;
    merge_cards(into, part);
  }
  merge_cards(into, more);
}

void NodeMerger::merge(NodeFacts& into, const NodeFacts& more) {
  merge_gpus(into, more);
  take_given(into, more, &NodeFacts::peer_to_peer, &NodeFacts::interconnect, &NodeFacts::nvlinks,
             &NodeFacts::gpus_per_host_link, &NodeFacts::nics, &NodeFacts::nic_ports, &NodeFacts::nic_bandwidth,
             &NodeFacts::has_slices);
  if (into.partitions.empty()) into.partitions = more.partitions;
  for (const Assumption& guess : more.assumed) add_assumption(guess, into.assumed);
}

void add_assumption(const Assumption& guess, Assumptions& assumed) {
  if (std::ranges::count(assumed, guess) == 0) assumed.push_back(guess);
}

}  // namespace gputwin::calibrate
