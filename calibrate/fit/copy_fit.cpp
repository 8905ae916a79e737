#include <fmt/format.h>
#include <fmt/ranges.h>

#include "calibrate/fit/subject.hpp"
#include "calibrate/fit/unknowns.hpp"
#include "core/io/quantity_text.hpp"
#include "core/statistics.hpp"

namespace gputwin {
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

/// A link faster than the catalogue's, such as a GH200's to its CPU, replaces the figure.
void fit_pcie(Subject& subject, Bandwidth rate) {
  constexpr double copy_over_line_rate = 0.83;
  if (!subject.catalogued || rate > subject.gpu.pcie_bandwidth) {
    subject.entry.figures.pcie_bandwidth = subject.gpu.pcie_bandwidth =
        Bandwidth(rounded(rate.value() / copy_over_line_rate));
  }
  set_share(subject, "pcie_share", rate * nccl_over_pcie_copy / subject.gpu.pcie_bandwidth);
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
  if (const auto pinned = subject.good_samples(MeasurementKind::pinned_copy); !pinned.empty())
    fit_pcie(subject, typical_rate(pinned));
  const auto copies = subject.good_samples(MeasurementKind::peer_copy);
  if (copies.empty()) return;
  const Bandwidth rate = typical_rate(copies);
  note_slow_pairs(subject, copies, rate);
  const GpuType& gpu = subject.gpu;
  if (gpu.usual_interconnect == Interconnect::pcie) {
    fit_pcie(subject, rate);
  } else if (gpu.usual_interconnect == Interconnect::nvswitch && rate > gpu.pcie_bandwidth) {
    // On direct links a pair has only some of a GPU's, so its rate says nothing of the whole.
    set_share(subject, "link_share", rate * nccl_over_nvlink_copy / gpu.link_bandwidth);
  }
}

}  // namespace gputwin
