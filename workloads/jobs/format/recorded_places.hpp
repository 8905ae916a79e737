#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "hardware/catalogue/gpu_names.hpp"
#include "workloads/jobs/format/job_entries.hpp"

namespace gputwin::inline workloads {

/// Says where in a cluster a recorded job ran, as far as its record shows.
class RecordedPlaces {
 public:
  using Nodes = std::vector<int>;
  using Groups = std::vector<const NodeGroup*>;
  using Names = std::vector<std::string>;

  explicit RecordedPlaces(const Cluster& cluster);

  /// Gives the nodes that the record names, or none unless the cluster has them all.
  [[nodiscard]] Nodes hosts_of(const JobEntry& entry) const;
  /// Gives the groups of the job's hosts, or else those of its partition that have its recorded type of GPU.
  Groups possible_groups(const JobEntry& entry);
  /// Says whether the record names hosts or GPUs that the cluster plainly lacks.
  bool ran_elsewhere(const JobEntry& entry);

  /// Gives the types that the job had on its hosts, or none where a host leaves that open.
  [[nodiscard]] Names types_on_hosts(const JobEntry& entry) const;
  /// Gives the one type of the partition. A partition that has all the cluster's GPUs tells nothing, as they may be the
  /// ones that a what-if puts there.
  [[nodiscard]] Names type_of_partition(const std::string& partition) const;
  /// Says whether the cluster names partitions, and none of these. Several are joined by commas.
  [[nodiscard]] bool lacks_partition(const std::string& partitions) const;

  /// Says whether one of the names means the type.
  bool is_called(int type, const Names& names);
  /// A group of no nodes counts too.
  bool has_any_of(const Names& names);

 private:
  const Cluster& cluster_;
  GpuNames names_;
  bool all_have_hosts_ = true;
  std::unordered_map<std::string, int> node_of_host_;
  std::map<std::string, std::set<int>> types_of_partition_;
  std::set<int> all_types_;
};

}  // namespace gputwin::inline workloads
