#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/field.hpp"
#include "formats/scenario.hpp"

namespace gputwin::inline formats {

/// This holds a scenario's JSON with the user's overrides, so that it can be looked at or changed before it is read.
class ScenarioFile {
 public:
  /// Each override is KEY=VALUE with a dotted key. One of the cluster reaches into the cluster's own file.
  ScenarioFile(const std::filesystem::path& path, const std::vector<std::string>& overrides);

  [[nodiscard]] Field root() const { return scenario_.root(); }
  /// Changes a key of the scenario's own file. Unlike an override, it does not count as typed by the user.
  void set(std::string_view dotted_key, Json value) { scenario_.json.set_path(dotted_key, std::move(value)); }
  [[nodiscard]] Scenario read() const;

 private:
  struct Document {
    explicit Document(const std::filesystem::path& file);

    /// `skipped` is the part of the key that leads to this file.
    void override_with(std::string_view assignment, std::string_view skipped = "");
    [[nodiscard]] Field root() const;

    std::filesystem::path path;
    Json json;
    std::vector<std::string> typed_keys;
  };

  Document scenario_;
  /// The cluster's file is opened here only if an override changes it.
  std::optional<Document> cluster_;
};

}  // namespace gputwin::inline formats
