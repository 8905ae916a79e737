#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline formats {

/// A JSON document states its own checksum under this top-level key, which the checksum leaves out.
inline constexpr std::string_view checksum_key = "checksum";

/// A fingerprint is what a file says, apart from its layout. It guards against change, not against forgery.
struct Fingerprint {
  /// White space does not count. In JSON without comments, nor do the order of keys and the spelling of values.
  std::string checksum;
  /// JSON without comments has the dotted keys of its first three levels here, with their plain values.
  std::map<std::string, std::string, std::less<>> keys;

  [[nodiscard]] bool has(std::initializer_list<std::string_view> paths) const;
  /// Gives an empty text where the key has no plain value.
  [[nodiscard]] std::string value(std::string_view path) const;
};

Fingerprint fingerprint_of_text(const std::string& text);
/// The file is never held whole. What is no regular file, or cannot be read, has an empty checksum.
Fingerprint fingerprint_of_file(const std::filesystem::path& path);

// These know gputwin's files by their content alone, which is all that a folder without a manifest has.

bool is_resolved_scenario(const Fingerprint& file);
bool is_measured_result(const Fingerprint& file);

/// Tells whether the file is what gputwin writes under its name. Most count only beside the record of the
/// command that wrote them, as a copy that lies alone is one that someone keeps or works on.
bool is_recognised(const std::filesystem::path& file);
/// Gives the names of the files that `is_recognised` knows.
std::vector<std::string> recognised_names();
/// Tells whether the file changed after the record of its command, which is written last.
bool is_newer_than_its_record(const std::filesystem::path& file);

/// Gives the bytes at the start of a regular file, as they are.
std::string opening_of(const std::filesystem::path& file, std::size_t most_bytes);

}  // namespace gputwin::inline formats
