#pragma once

#include <span>
#include <string>

#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/scheduling/site.hpp"

namespace gputwin::inline workloads {

/// Finds the types that any of the names means.
TypeSet types_called(std::span<const std::string> names, GpuNames& known);

/// Finds the types of GPU and of MIG slice on which a job may run.
class TypeChoice {
 public:
  struct Options {
    TypeSet wanted = 0;
    /// The job did not ask for these slices, and gets one only if the cluster has no other place for it.
    TypeSet last_resort = 0;
    /// It says why both are empty.
    std::string obstacle;
  };

  TypeChoice(const JobList& list, Speeds& speeds, const Layout& layout);

  /// The job needs GPUs.
  Options options_for(JobId id);
  /// These are the slices of the cards that may be cut anew.
  [[nodiscard]] TypeSet recut_slices() const { return recut_slices_; }

 private:
  template <class Test>
  [[nodiscard]] TypeSet those_of(TypeSet types, Test test) const;
  /// Finds the slices into which cards of these types are cut.
  [[nodiscard]] TypeSet slices_of(TypeSet cards) const;
  Options options_by_name(const Job& job);
  [[nodiscard]] std::string why_no_resource(const Job& job) const;
  std::string why_no_speed(const Job& job, TypeSet types);

  const JobList& list_;
  Speeds& speeds_;
  const Layout& layout_;
  const Cluster& cluster_;
  GpuNames names_;
  /// The cluster has at least one of each of these.
  TypeSet present_ = 0;
  TypeSet slices_ = 0;
  TypeSet recut_slices_ = 0;
};

}  // namespace gputwin::inline workloads
