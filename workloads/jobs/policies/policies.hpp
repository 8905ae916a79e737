#pragma once

#include <memory>

#include "workloads/jobs/scheduling/placement.hpp"
#include "workloads/jobs/scheduling/policy.hpp"

namespace gputwin::inline workloads {

std::unique_ptr<Policy> make_fifo(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_easy_backfill(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_srtf(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_las(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_tiresias(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_gavel_fifo(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_gavel_fair(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_gavel_makespan(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_sia(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_adaptive_gpu(const Site& site, Placement& placement);
std::unique_ptr<Policy> make_gang(const Site& site, Placement& placement);

}  // namespace gputwin::inline workloads
