#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/field.hpp"
#include "base/io/files.hpp"
#include "formats/result.hpp"
#include "formats/scenario.hpp"

namespace gputwin {

Field field_of(std::string_view json);
/// Reads a scenario, named test.json in errors, after applying KEY=VALUE overrides.
Scenario scenario_of(std::string_view json, const std::vector<std::string>& overrides = {});
TrainingResult train(const Scenario& scenario, bool fold = true);
/// The message of the InputError that `action` throws; a failure of the test if it throws none.
std::string refusal_of(const std::function<void()>& action);

std::filesystem::path source_path(std::string_view relative);
/// The folder of public measurements beside the checkout, which may be absent.
std::filesystem::path shared_path(std::string_view relative);

/// A new, empty folder that lasts as long as this object.
class Scratch {
 public:
  [[nodiscard]] std::string path(std::string_view name = "") const { return (folder_.path() / name).string(); }
  /// Returns the file's path.
  [[nodiscard]] std::string write(std::string_view name, std::string_view text) const;

 private:
  TemporaryFolder folder_;
};

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

/// The first word is the program, which is looked for on the PATH.
Outcome run_program(std::vector<std::string> words, const std::string& folder = ".");
/// Runs the built `gputwin`.
Outcome run_gputwin(const std::vector<std::string>& arguments);
bool has_program(const std::string& name);

}  // namespace gputwin
