#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "base/units.hpp"

namespace gputwin::study {

/// A variant's status.json holds this.
struct VariantStatus {
  /// The object maps each axis to the variant's label.
  Json settings = Json::object();
  /// gputwin runs with these arguments, in the variant's folder.
  std::vector<std::string> arguments;
  std::optional<Seconds> timeout;
  /// This is a digest of all that the result depends on.
  std::string inputs;
  /// This is empty until the run has ended.
  std::optional<int> exit_status;
  std::string host;
};

/// Keeps the files of one variant. Its status says "succeeded" only once its result is whole on the disk, so whatever
/// stops a run, the folder is either done or will be done again.
class VariantFolder {
 public:
  /// A run on hardware writes into this subfolder.
  static constexpr const char* run_folder = "real";

  explicit VariantFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] std::filesystem::path scenario_path() const;
  /// Gives nothing if the file is absent or damaged.
  [[nodiscard]] std::optional<VariantStatus> status() const;
  /// Gives nothing unless the run succeeded.
  [[nodiscard]] std::optional<Field> result() const;
  [[nodiscard]] bool is_done(const std::string& inputs) const;
  /// Says in one line why there is no result.
  [[nodiscard]] std::string failure() const;

  // These three throw InputError rather than replace a file of the user's.

  /// Sets any earlier result aside, until there is a new one. An earlier measurement is kept for good.
  void prepare(const VariantStatus& status, const std::string& scenario) const;
  /// Records that the variant's scenario is not valid.
  void refuse(VariantStatus status, const std::string& error) const;
  /// Runs what was prepared, and returns the exit status.
  [[nodiscard]] int execute(const std::filesystem::path& program) const;

 private:
  std::filesystem::path path_;
};

}  // namespace gputwin::study
