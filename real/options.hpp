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

struct Repetition {
  int warm_up = 2;
  std::int64_t repeats = 7;
  /// A dispatched job counts its steps in this file. Such a run keeps no timeline.
  std::string progress_file;
};

/// If `folder` is set, the ranks measure their devices and links in place of running the scenario's workload.
struct Survey {
  std::string folder;
  bool quick = false;
  bool shows_progress = false;
  /// The scenario's GPUs are the user's own description, and not stand-ins.
  bool checks_devices = true;
};

struct Options {
  /// These are as they were given, without the program's name.
  std::vector<std::string> arguments;
  std::string scenario;
  std::vector<std::string> overrides;
  bool json = false;
  std::filesystem::path folder;
  BackendKind backend = BackendKind::cuda;
  Repetition repetition;
  Survey survey;
  Seconds timeout{120};
  /// The dispatcher suspends a preempted command, or else ends it.
  bool suspends = true;
  /// On CPUs, a job that has no device runs these OpenBLAS kernels.
  std::string host_core = "Prescott";
};

}  // namespace gputwin::real
