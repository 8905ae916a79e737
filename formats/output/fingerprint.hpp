#pragma once

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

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

}  // namespace gputwin::inline formats
