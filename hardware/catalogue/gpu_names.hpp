#pragma once

#include <map>
#include <string>
#include <vector>

#include "hardware/cluster.hpp"

namespace gputwin::inline hardware {

/// Finds the GPU types of a cluster that a job means by a name. Traces repeat few names, so answers are kept.
class GpuNames {
 public:
  enum class Match : std::uint8_t { none, family, variant, exact };

  explicit GpuNames(const Cluster& cluster) : cluster_(cluster) {}

  /// Gives a match for each GPU type.
  const std::vector<Match>& matches(const std::string& name);
  bool knows(const std::string& name);
  /// Gives the figure of the name that matches the type best, or 0 if none does.
  double figure_for(int type, const std::vector<std::pair<std::string, double>>& figures);

 private:
  const Cluster& cluster_;
  std::map<std::string, std::vector<Match>> matches_;
  std::map<std::string, bool> known_;
};

}  // namespace gputwin::inline hardware
