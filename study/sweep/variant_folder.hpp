#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/io/field.hpp"
#include "base/units.hpp"

namespace gputwin::study {

/// What status.json holds.
struct VariantStatus {
  /// By axis name, the label.
  Json settings = Json::object();
  /// Those of gputwin, run in the variant's folder.
  std::vector<std::string> arguments;
  std::optional<Seconds> timeout;
  /// A digest of all that the result depends on.
  std::string inputs;
  /// Nothing until it has ended.
  std::optional<int> exit_status;
  std::string host;
};

/// The files of one variant. Its status says "succeeded" only once its result is whole on the disk, so whatever stops a
/// run, the folder is either done or will be done again.
class VariantFolder {
 public:
  /// The subfolder that a run on hardware writes.
  static constexpr const char* run_folder = "real";

  explicit VariantFolder(std::filesystem::path path) : path_(std::move(path)) {}

  [[nodiscard]] std::filesystem::path scenario_path() const;
  /// Nothing if the file is absent or damaged.
  [[nodiscard]] std::optional<VariantStatus> status() const;
  /// Nothing unless it succeeded.
  [[nodiscard]] std::optional<Field> result() const;
  [[nodiscard]] bool is_done(const std::string& inputs) const;
  /// Why it has no result, in one line.
  [[nodiscard]] std::string failure() const;

  // These three throw InputError rather than replace a file of the user's.

  /// Sets any earlier result aside, until there is a new one. An earlier measurement is kept for good.
  void prepare(const VariantStatus& status, const std::string& scenario) const;
  /// For a variant whose scenario is not valid.
  void refuse(VariantStatus status, const std::string& error) const;
  /// Runs what was prepared, and returns the exit status.
  [[nodiscard]] int execute(const std::filesystem::path& program) const;

 private:
  [[nodiscard]] bool has_damaged_result() const;

  std::filesystem::path path_;
};

}  // namespace gputwin::study
