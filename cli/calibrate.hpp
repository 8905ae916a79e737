#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "cli/commands.hpp"

namespace gputwin::cli {

struct ImportArguments {
  std::vector<std::string> files;
  std::optional<std::string> profile;
  std::optional<std::string> cluster;
  bool json = false;
  /// The hints are kept as they were typed.
  std::optional<std::string> collective;
  std::vector<std::string> gpus;
  std::optional<std::string> ranks;
  std::optional<std::string> nodes;
  std::optional<std::string> nics;
  std::optional<std::string> nic_bandwidth;
  std::optional<std::string> network;
};

struct FitArguments {
  ScenarioArguments scenario;
  std::string step_time;
  std::string profile;
};

struct ValidateArguments {
  ScenarioArguments scenario;
  std::vector<std::string> measured;
  std::optional<std::string> step_time;
  std::string tolerance = "10%";
  std::optional<std::string> folder;
};

/// Returns false where the error is outside the tolerance.
bool validate_command(const ValidateArguments& arguments, std::ostream& out, std::ostream& log);
void import_command(const ImportArguments& arguments, std::ostream& out, std::ostream& log);
void fit_command(const FitArguments& arguments, std::ostream& out, std::ostream& log);

}  // namespace gputwin::cli
