#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/io/quantity_text.hpp"
#include "base/statistics.hpp"
#include "base/transformed.hpp"
#include "calibrate/fit/gpu_fit.hpp"
#include "calibrate/fit/unknowns.hpp"

namespace gputwin::calibrate {
namespace {

// NCCL moves data with kernels and flags, which falls short of a copy engine by about these shares.
constexpr double nccl_over_nvlink_copy = 0.85;
constexpr double nccl_over_pcie_copy = 0.92;

/// Gives the median, and sets the samples' residuals.
Bandwidth typical_rate(const std::vector<Sample*>& samples) {
  const Bandwidth typical(median(transformed(samples, [](const Sample* sample) { return sample->rate.value(); })));
  for (Sample* sample : samples) sample->residual = residual_of(typical / sample->rate);
  return typical;
}

/// A survey times its pairs with NCCL, and keeps their sizes. The other tools time a copy engine.
double nccl_over(const std::vector<Sample*>& samples, double over_a_copy_engine) {
  return samples.front()->bytes.positive() ? 1 : over_a_copy_engine;
}

/// Gives the GPU and its measurements the rating of a link that the catalogue lacks or understates.
void replace_rating(GpuFit& fit, Bandwidth rate, Bandwidth GpuType::* of_gpu, Bandwidth Profile::Entry::* figure,
                    std::optional<Bandwidth> Measurement::* of_measurement) {
  constexpr double copy_over_line_rate = 0.83;
  const Bandwidth rating(rounded(rate.value() / copy_over_line_rate));
  fit.gpu.*of_gpu = rating;
  fit.entry.*figure = rating;
  for (Measurement* taken : fit.measurements) {
    if (taken->*of_measurement) taken->*of_measurement = rating;
  }
}

/// A link faster than the catalogue's, such as a GH200's to its CPU, replaces the figure.
void fit_pcie(GpuFit& fit, Bandwidth rate, double nccl_share) {
  if (!fit.catalogued || rate > fit.gpu.pcie_bandwidth)
    replace_rating(fit, rate, &GpuType::pcie_bandwidth, &Profile::Entry::pcie_bandwidth, &Measurement::pcie_bandwidth);
  fit.gpu.constants.pcie_share =
      keep_constant<GpuConstants>(fit.entry, "pcie_share", rate * nccl_share / fit.gpu.pcie_bandwidth);
}

/// `rate` is that of all the links of a GPU.
void fit_nvlink(GpuFit& fit, Bandwidth rate, double nccl_share) {
  if (!fit.catalogued || rate > fit.gpu.link_bandwidth)
    replace_rating(fit, rate, &GpuType::link_bandwidth, &Profile::Entry::link_bandwidth, &Measurement::link_bandwidth);
  fit.gpu.constants.link_share =
      keep_constant<GpuConstants>(fit.entry, "link_share", rate * nccl_share / fit.gpu.link_bandwidth);
}

/// The shares are of the links that the nodes really have, such as a narrow slot.
void adopt_ratings(GpuFit& fit) {
  for (const Measurement* taken : fit.measurements) {
    fit.gpu.pcie_bandwidth = taken->pcie_bandwidth.value_or(fit.gpu.pcie_bandwidth);
    fit.gpu.link_bandwidth = taken->link_bandwidth.value_or(fit.gpu.link_bandwidth);
    fit.gpu.peer_to_peer = taken->peer_to_peer.value_or(fit.gpu.peer_to_peer);
  }
}

/// A copy between peers that is faster than this went over NVLink.
Bandwidth most_over_pcie(const GpuFit& fit) {
  constexpr Bandwidth fifth_generation = gigabytes_per_second(64);
  if (!fit.gpu.link_bandwidth.positive()) return Bandwidth::unlimited();
  const auto names_nvlink = [](const Measurement* taken) { return taken->link_bandwidth.has_value(); };
  const bool known =
      fit.catalogued || fit.entry.pcie_bandwidth.positive() || std::ranges::any_of(fit.measurements, names_nvlink);
  return known ? fit.gpu.pcie_bandwidth : fifth_generation;
}

/// Gives the rate of all of a GPU's NVLinks, from that of a pair. Through a switch or a bridge, one peer gets them all.
std::optional<Bandwidth> rate_of_all_links(const GpuFit& fit, const std::vector<Sample*>& copies, Bandwidth of_a_pair) {
  if (fit.interconnect() != Interconnect::nvlink) return of_a_pair;
  int peers = 1;
  for (const Sample* copy : copies) peers = std::max(peers, std::ranges::max(copy->between.value_or(std::array{0, 1})));
  // Direct links add up only where the copies show all the GPUs of a full mesh.
  constexpr double most_of_them = 0.7;
  const double share = of_a_pair * peers / fit.gpu.link_bandwidth;
  return share > most_of_them && share <= 1 ? std::optional(of_a_pair * peers) : std::nullopt;
}

void note_slow_pairs(GpuFit& fit, const std::vector<Sample*>& samples, Bandwidth typical) {
  constexpr double slow = 0.8;
  const auto count =
      std::ranges::count_if(samples, [&](const Sample* sample) { return sample->rate < typical * slow; });
  const Sample* slowest = std::ranges::min(samples, {}, [](const Sample* sample) { return sample->rate; });
  if (count == 0 || !slowest->between) return;
  fit.notes.push_back(fmt::format("{} of {} copies between peers are slow; GPUs {} reach {}, against a usual {}", count,
                                  samples.size(), fmt::join(*slowest->between, " and "), to_text(slowest->rate),
                                  to_text(typical)));
}

}  // namespace

void fit_copies(GpuFit& fit) {
  adopt_ratings(fit);
  if (const auto pinned = fit.good_samples(MeasurementKind::pinned_copy); !pinned.empty())
    fit_pcie(fit, typical_rate(pinned), nccl_over_pcie_copy);
  const std::vector<Sample*> copies = fit.good_samples(MeasurementKind::peer_copy);
  const bool is_card = fit.is_card();
  const Bandwidth threshold = most_over_pcie(fit);
  std::vector<Sample*> over_nvlink;
  std::vector<Sample*> over_pcie;
  std::ranges::partition_copy(copies, std::back_inserter(over_nvlink), std::back_inserter(over_pcie),
                              [&](const Sample* copy) { return copy->rate > threshold; });
  if (!over_nvlink.empty()) {
    const Bandwidth rate = typical_rate(over_nvlink);
    // Between modules that all have NVLink, a pair that falls back to PCIe is a fault.
    note_slow_pairs(fit, fit.interconnect() == Interconnect::nvswitch ? copies : over_nvlink, rate);
    if (const auto whole = rate_of_all_links(fit, copies, rate))
      fit_nvlink(fit, *whole, nccl_over(copies, nccl_over_nvlink_copy));
  }
  if (over_pcie.empty() || (!is_card && !over_nvlink.empty())) return;
  const Bandwidth rate = typical_rate(over_pcie);
  note_slow_pairs(fit, over_pcie, rate);
  if (is_card) fit_pcie(fit, rate, nccl_over(copies, nccl_over_pcie_copy));
}

}  // namespace gputwin::calibrate
