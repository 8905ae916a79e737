// This is the only file that includes yaml-cpp.

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/io/json.hpp"
#include "base/io/plain_text.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {
namespace {

constexpr std::size_t most_keys = 1000;
constexpr int most_documents = 1000;

bool indents_with_tabs(std::string_view text) {
  bool indenting = true;
  for (const char letter : text) {
    if (indenting && letter == '\t') return true;
    indenting = letter == '\n' || (indenting && letter == ' ');
  }
  return false;
}

Json scalar_of(const YAML::Node& node) {
  const std::string& text = node.Scalar();
  if (node.Tag() == "!") return text;
  if (bool truth = false; YAML::convert<bool>::decode(node, truth)) return truth;
  const auto number = whole_number<std::int64_t>(text);
  return number ? Json(*number) : Json(text);
}

/// Aliases can make a short text stand for a vast or endless tree, so its size is counted.
void spend(const YAML::Node& node, std::size_t& bytes_left) {
  constexpr std::size_t bytes_of_a_value = 32;
  const std::size_t bytes = bytes_of_a_value + node.Scalar().size();
  if (bytes > bytes_left) throw YAML::Exception(node.Mark(), "this is repeated too much");
  bytes_left -= bytes;
}

Json json_of(const YAML::Node& node, int depth, std::size_t& bytes_left) {
  if (depth > limits::nesting) throw YAML::Exception(node.Mark(), "this is nested or repeated too much");
  spend(node, bytes_left);
  if (node.IsScalar()) return scalar_of(node);
  if (!node.IsSequence() && !node.IsMap()) return {};
  Json json = node.IsMap() ? Json::object() : Json::array();
  std::set<std::string> keys;
  for (const auto& item : node) {
    if (node.IsSequence()) {
      json.push(json_of(item, depth + 1, bytes_left));
    } else if (keys.size() == most_keys) {
      throw YAML::Exception(item.first.Mark(), "this has too many keys");
    } else if (keys.insert(item.first.Scalar()).second) {
      spend(item.first, bytes_left);
      json.set(item.first.Scalar(), json_of(item.second, depth + 1, bytes_left));
    } else {
      throw YAML::Exception(item.first.Mark(), "the key " + printable(item.first.Scalar()) + " is given twice");
    }
  }
  return json;
}

}  // namespace

Json parse_yaml(const std::string& written, std::string_view origin) {
  if (written.size() > limits::yaml_bytes) {
    throw InputError(fmt::format("{}: larger than the limit of {} MiB for YAML; check that this is the right file",
                                 origin, limits::yaml_bytes >> 20U));
  }
  const std::string text = with_plain_spacing(written);
  std::size_t bytes_left = 4 * limits::yaml_bytes;
  try {
    Json documents = Json::array();
    // YAML::LoadAll never returns from some broken texts, so the documents are cut apart here.
    std::size_t start = 0;
    for (int count = 0; start < text.size(); ++count) {
      if (count == most_documents) {
        throw InputError(
            fmt::format("{}: more than {} documents; keep the one that is needed", origin, most_documents));
      }
      const std::size_t end = std::min(text.find("\n---", start + 1), text.size());
      const auto lines_before =
          static_cast<std::size_t>(std::count(text.begin(), text.begin() + static_cast<std::ptrdiff_t>(start), '\n'));
      documents.push(
          json_of(YAML::Load(std::string(lines_before, '\n') + text.substr(start, end - start)), 0, bytes_left));
      start = end;
    }
    return documents;
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}: line {}: {}; {}", origin, error.mark.line + 1, printable(error.msg, 200),
                                 indents_with_tabs(text) ? "indent with spaces, not tabs" : "mend the YAML"));
  }
}

}  // namespace gputwin::inline base
