#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "formats/output/output_folder.hpp"
#include "real/report/report.hpp"

namespace gputwin::real {

/// This is the folder of `--out`. Its run.json says how the run was started and how it ended, even if it failed.
class RunFolder {
 public:
  RunFolder(const Scenario& scenario, const Options& options);

  /// Takes the folder for as long as this object lasts, sets an earlier run aside, and writes the scenario and a
  /// run.json without an exit status. One process of a run does this, and the others write on its behalf.
  void open(std::ostream& log);
  /// `devices` may be empty, where the run failed before they were opened.
  void note_devices(const std::vector<RankPlacement>& placements, const std::vector<DeviceInfo>& devices);
  void publish(const Report& report, std::ostream& out, std::ostream& log) const;
  /// It does not throw, so that it cannot hide the error that it records.
  void close(int status, const std::string& error) const;
  /// Reads the exit status from run.json, which another process may have written.
  [[nodiscard]] std::optional<int> recorded_status() const;

 private:
  [[nodiscard]] OutputFile run_json(std::optional<int> status, const std::string& error) const;

  const Scenario& scenario_;
  const Options& options_;
  OwnFiles files_;
  std::optional<OutputFolder> claim_;
  std::string started_;
  Json devices_ = Json::array();
};

/// Makes `jobs/`, with a mark that lets a later run move it.
void make_jobs_folder(const std::filesystem::path& folder);

}  // namespace gputwin::real
