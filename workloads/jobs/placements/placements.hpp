#pragma once

#include <memory>

#include "workloads/jobs/scheduling/placement.hpp"

namespace gputwin::inline workloads {

std::unique_ptr<Placement> make_packed(const Site& site);
std::unique_ptr<Placement> make_random(const Site& site);
std::unique_ptr<Placement> make_fastest(const Site& site);
std::unique_ptr<Placement> make_pm_first(const Site& site);
std::unique_ptr<Placement> make_pal(const Site& site);
std::unique_ptr<Placement> make_fgd(const Site& site);

}  // namespace gputwin::inline workloads
