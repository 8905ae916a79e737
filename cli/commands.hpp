#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "workloads/timeline/timeline.hpp"

namespace gputwin::cli {

// Each command writes its answer to `out`, and warnings and progress to `log`. It throws on bad input.

struct ScenarioArguments {
  std::string path;
  std::vector<std::string> overrides;
  bool json = false;
};

struct RunArguments {
  ScenarioArguments scenario;
  std::optional<std::string> folder;
  bool unfolded = false;
  int timeline_gpus = TimelineSize::usual_gpus;
};

struct ListArguments {
  std::string topic;
  bool json = false;
};

void run_command(const RunArguments& arguments, std::ostream& out, std::ostream& log);
void check_command(const ScenarioArguments& arguments, std::ostream& out, std::ostream& log);
void init_command(const std::string& path, std::ostream& log);
void list_command(const ListArguments& arguments, std::ostream& out);

/// Becomes the program beside this one that runs the command, if the command needs hardware or a window.
/// Throws MissingComponent if that program was not built.
void hand_over_if_asked(const std::vector<std::string>& arguments);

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
