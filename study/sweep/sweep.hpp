#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "formats/output/output_folder.hpp"
#include "formats/scenario.hpp"
#include "study/sweep/matrix.hpp"
#include "study/sweep/variant_folder.hpp"

namespace gputwin::study {

/// Times are comparable only between scenarios that ask for as much work.
struct WorkAsked {
  /// The size is a model's parameters, the GPU time that jobs ask for, or the bytes that a collective moves.
  double size = 1;
  /// A training step has this many tokens or samples. Steps of different batches are compared by their time for one.
  double batch = 1;
};

struct SweepSettings {
  std::filesystem::path folder;
  /// This copy of gputwin runs each variant.
  std::filesystem::path program;
  /// If this is set, the variants run on hardware, with these further arguments for `gputwin real`.
  std::optional<std::vector<std::string>> real;
  /// If this is set, the variants run as a Slurm array, with these further options for sbatch.
  std::optional<std::vector<std::string>> slurm;
  /// This many variants run at once. The default is one for each core, one on hardware, and what Slurm allows.
  std::optional<int> at_once;
  std::optional<Seconds> timeout;
  /// Applies these assignments to the scenario. Throws InputError.
  std::function<Scenario(const std::vector<std::string>&)> resolve;
  std::function<void(double)> on_progress = [](double) {};
  std::function<void(const std::string&)> on_news = [](const std::string&) {};
};

struct VariantOutcome {
  Variant variant;
  std::optional<Field> result;
  /// This says why there is no result.
  std::string failure;
  /// An earlier sweep gave the result.
  bool reused = false;
  WorkAsked work;
};

/// Holds a sweep's folder, so that no other command works in it at the same time.
class Sweep {
 public:
  /// Refuses a matrix none of whose variants is a valid scenario, before it writes anything.
  Sweep(const Matrix& matrix, SweepSettings settings);

  /// Runs the variants that have not succeeded with these inputs. One that fails stops no other.
  std::vector<VariantOutcome> run();
  /// Writes summary.csv, runs.csv and report.html. Those of measurements are not replaced by those of predictions, but
  /// get `_real` after their names.
  void write_tables(std::string summary, std::string runs, std::string report, std::ostream& log) const;

 private:
  [[nodiscard]] VariantFolder folder_of(int variant) const;
  /// Reuses, prepares or runs the variant, in a worker process. The answer is a letter for its state, and then its work
  /// or, after a fault, the message.
  [[nodiscard]] std::string advance(int variant) const;
  [[nodiscard]] bool is_measured(const VariantFolder& folder, const Scenario& scenario) const;
  void run_on_slurm(const std::vector<int>& prepared) const;
  [[nodiscard]] VariantOutcome outcome_of(int variant, const std::string& answer) const;

  const Matrix& matrix_;
  SweepSettings settings_;
  std::vector<Variant> variants_;
  OutputFolder folder_;
  std::vector<std::string> arguments_;
  /// A result depends on its scenario and on this: the arguments and, for a prediction, the program.
  std::string other_inputs_;
};

}  // namespace gputwin::study
