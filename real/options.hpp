#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace gputwin::real {

enum class BackendKind : std::uint8_t { cuda, cpu };
inline constexpr auto backend_names = std::to_array<std::string_view>({"cuda", "cpu"});
constexpr const auto& names_of(BackendKind /*kind*/) { return backend_names; }

/// How often a step or a collective runs.
struct Repetition {
  int warm_up = 2;
  std::int64_t repeats = 7;
  /// Of a dispatched job: the file that holds the number of steps done. Such a run keeps no timeline.
  std::string progress_file;
};

/// What the ranks do in place of the scenario's workload, if `folder` is set: measure their devices and links.
struct Survey {
  std::string folder;
  bool quick = false;
  bool shows_progress = false;
  /// The scenario's GPUs are the user's own description, and not stand-ins.
  bool checks_devices = true;
};

/// The command line of `gputwin real`.
struct Options {
  /// As it was given, without the program's name.
  std::vector<std::string> arguments;
  std::string scenario;
  std::vector<std::string> overrides;
  bool json = false;
  std::filesystem::path folder;
  BackendKind backend = BackendKind::cuda;
  Repetition repetition;
  Survey survey;
  Seconds timeout{120};
  /// Of the dispatcher: whether a preempted command is suspended or ended, and on CPUs, the OpenBLAS kernels of a job
  /// that has no device.
  bool suspends = true;
  std::string host_core = "Prescott";
};

}  // namespace gputwin::real
