#pragma once

#include <map>
#include <string>
#include <vector>

#include "workloads/jobs/scheduling/type_choice.hpp"

namespace gputwin::inline workloads {

/// Turns jobs into demands. Traces repeat few names and shapes, so what was found out is kept.
class Intake {
 public:
  struct Admission {
    Demand demand;
    double best_speed = 0;
    /// It says why the job could never run, and is empty if it can.
    std::string obstacle;
  };

  /// The partitions that jobs name are added to the layout, which is that of the empty pool.
  Intake(const JobList& list, Speeds& speeds, Layout& layout, const Pool& empty);

  Admission admit(JobId id);

 private:
  [[nodiscard]] Demand counts_of(const Job& job) const;
  int partition_of(const std::string& listed);
  Admission admit_on(JobId id, Demand demand, TypeSet types);
  void book_gpu_memory(const Job& job, Demand& demand) const;
  [[nodiscard]] std::string why_no_room(Demand demand) const;

  const JobList& list_;
  Speeds& speeds_;
  Layout& layout_;
  const Pool& empty_;
  TypeChoice choice_;
  std::map<std::string, int> partitions_;
  std::vector<bool> partition_exists_;
  std::map<Demand, std::string> obstacle_by_demand_;
};

}  // namespace gputwin::inline workloads
