#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/io/quantity_text.hpp"
#include "base/statistics.hpp"
#include "calibrate/fit/subject.hpp"
#include "calibrate/fit/unknowns.hpp"

namespace gputwin::calibrate {
namespace {

// NCCL moves data with kernels and flags, which falls short of a copy engine by about these shares.
constexpr double nccl_over_nvlink_copy = 0.85;
constexpr double nccl_over_pcie_copy = 0.92;

/// The median. Gives the samples their residuals.
Bandwidth typical_rate(const std::vector<Sample*>& samples) {
  std::vector<double> rates;
  rates.reserve(samples.size());
  for (const Sample* sample : samples) rates.push_back(sample->rate.value());
  const Bandwidth typical(median(rates));
  for (Sample* sample : samples) sample->residual = residual_of(typical / sample->rate);
  return typical;
}

void set_share(Subject& subject, std::string_view name, double share) {
  const std::size_t index = index_of<GpuConstants>(name);
  const auto& constant = constants_of(subject.gpu.constants)[index];
  const double value = std::clamp(rounded(share), constant.least, constant.most);
  constant.set_in(subject.gpu.constants, value);
  subject.entry.set(index, value);
}

/// A survey times its pairs with NCCL, and keeps their sizes. The other tools time a copy engine.
double nccl_over(const std::vector<Sample*>& samples, double over_a_copy_engine) {
  return samples.front()->bytes.positive() ? 1 : over_a_copy_engine;
}

/// Gives the GPU and its measurements the rating of a link that the catalogue lacks or understates.
void replace_rating(Subject& subject, Bandwidth rate, Bandwidth GpuType::* of_gpu, Bandwidth Profile::Entry::* figure,
                    std::optional<Bandwidth> Measurement::* of_measurement) {
  constexpr double copy_over_line_rate = 0.83;
  const Bandwidth rating(rounded(rate.value() / copy_over_line_rate));
  subject.gpu.*of_gpu = rating;
  subject.entry.*figure = rating;
  for (Measurement* taken : subject.measurements) {
    if (taken->*of_measurement) taken->*of_measurement = rating;
  }
}

/// A link faster than the catalogue's, such as a GH200's to its CPU, replaces the figure.
void fit_pcie(Subject& subject, Bandwidth rate, double nccl_share) {
  if (!subject.catalogued || rate > subject.gpu.pcie_bandwidth)
    replace_rating(subject, rate, &GpuType::pcie_bandwidth, &Profile::Entry::pcie_bandwidth,
                   &Measurement::pcie_bandwidth);
  set_share(subject, "pcie_share", rate * nccl_share / subject.gpu.pcie_bandwidth);
}

/// `rate` is that of all the links of a GPU.
void fit_nvlink(Subject& subject, Bandwidth rate, double nccl_share) {
  if (!subject.catalogued || rate > subject.gpu.link_bandwidth)
    replace_rating(subject, rate, &GpuType::link_bandwidth, &Profile::Entry::link_bandwidth,
                   &Measurement::link_bandwidth);
  set_share(subject, "link_share", rate * nccl_share / subject.gpu.link_bandwidth);
}

/// The shares are of the links that the nodes really have, such as a narrow slot.
void adopt_ratings(Subject& subject) {
  for (const Measurement* taken : subject.measurements) {
    subject.gpu.pcie_bandwidth = taken->pcie_bandwidth.value_or(subject.gpu.pcie_bandwidth);
    subject.gpu.link_bandwidth = taken->link_bandwidth.value_or(subject.gpu.link_bandwidth);
    subject.gpu.peer_to_peer = taken->peer_to_peer.value_or(subject.gpu.peer_to_peer);
  }
}

/// A copy between peers that is faster than this went over NVLink.
Bandwidth most_over_pcie(const Subject& subject) {
  constexpr Bandwidth fifth_generation = gigabytes_per_second(64);
  if (!subject.gpu.link_bandwidth.positive()) return Bandwidth::unlimited();
  const auto names_nvlink = [](const Measurement* taken) { return taken->link_bandwidth.has_value(); };
  const bool known = subject.catalogued || subject.entry.pcie_bandwidth.positive() ||
                     std::ranges::any_of(subject.measurements, names_nvlink);
  return known ? subject.gpu.pcie_bandwidth : fifth_generation;
}

/// The rate of all of a GPU's NVLinks, from that of a pair. Through a switch or a bridge, one peer gets them all.
std::optional<Bandwidth> rate_of_all_links(const Subject& subject, const std::vector<Sample*>& copies,
                                           Bandwidth of_a_pair) {
  if (subject.interconnect() != Interconnect::nvlink) return of_a_pair;
  int peers = 1;
  for (const Sample* copy : copies) peers = std::max(peers, std::ranges::max(copy->between.value_or(std::array{0, 1})));
  // Direct links add up only where the copies show all the GPUs of a full mesh.
  constexpr double most_of_them = 0.7;
  const double share = of_a_pair * peers / subject.gpu.link_bandwidth;
  return share > most_of_them && share <= 1 ? std::optional(of_a_pair * peers) : std::nullopt;
}

void note_slow_pairs(Subject& subject, const std::vector<Sample*>& samples, Bandwidth typical) {
  constexpr double slow = 0.8;
  const auto count =
      std::ranges::count_if(samples, [&](const Sample* sample) { return sample->rate < typical * slow; });
  const Sample* slowest = std::ranges::min(samples, {}, [](const Sample* sample) { return sample->rate; });
  if (count == 0 || !slowest->between) return;
  subject.notes.push_back(fmt::format("{} of {} copies between peers are slow; GPUs {} reach {}, against a usual {}",
                                      count, samples.size(), fmt::join(*slowest->between, " and "),
                                      to_text(slowest->rate), to_text(typical)));
}

}  // namespace

void fit_copies(Subject& subject) {
  adopt_ratings(subject);
  if (const auto pinned = subject.good_samples(MeasurementKind::pinned_copy); !pinned.empty())
    fit_pcie(subject, typical_rate(pinned), nccl_over_pcie_copy);
  const std::vector<Sample*> copies = subject.good_samples(MeasurementKind::peer_copy);
  const bool is_card = subject.is_card();
  const Bandwidth threshold = most_over_pcie(subject);
  std::vector<Sample*> over_nvlink;
  std::vector<Sample*> over_pcie;
  for (Sample* copy : copies) (copy->rate > threshold ? over_nvlink : over_pcie).push_back(copy);
  if (!over_nvlink.empty()) {
    const Bandwidth rate = typical_rate(over_nvlink);
    // Between modules that all have NVLink, a pair that falls back to PCIe is a fault.
    note_slow_pairs(subject, subject.interconnect() == Interconnect::nvswitch ? copies : over_nvlink, rate);
    if (const auto whole = rate_of_all_links(subject, copies, rate))
      fit_nvlink(subject, *whole, nccl_over(copies, nccl_over_nvlink_copy));
  }
  if (over_pcie.empty() || (!is_card && !over_nvlink.empty())) return;
  const Bandwidth rate = typical_rate(over_pcie);
  note_slow_pairs(subject, over_pcie, rate);
  if (is_card) fit_pcie(subject, rate, nccl_over(copies, nccl_over_pcie_copy));
}

}  // namespace gputwin::calibrate
