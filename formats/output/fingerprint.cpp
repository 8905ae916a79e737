#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "base/limits.hpp"
#include "base/random.hpp"
#include "formats/output/recognition.hpp"

namespace gputwin::inline formats {
namespace {

/// Takes one step of SplitMix64 from a hash and one more word.
std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) { return scrambled((hash ^ word) + 0x9E3779B97F4A7C15U); }

std::uint64_t mixed(std::uint64_t hash, std::string_view text) {
  for (const char letter : text) hash = mixed(hash, static_cast<unsigned char>(letter));
  return mixed(hash, text.size());
}

std::string hexadecimal(std::uint64_t hash) { return fmt::format("{:016x}", hash); }

/// Sums a hash of each value and its place, so that the order of keys does not count.
class JsonReader final : public nlohmann::json::json_sax_t {
 public:
  [[nodiscard]] Fingerprint fingerprint() const { return {hexadecimal(sum_), keys_}; }

  bool null() override { return add('n'); }
  bool boolean(bool value) override { return add(value ? 't' : 'f'); }
  bool number_integer(std::int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return number(value); }
  bool string(std::string& text) override {
    if (shows_keys()) keys_[levels_.back().path] = text;
    const bool is_own_checksum = levels_.size() == 1 && levels_.back().path == checksum_key;
    return is_own_checksum || add(mixed('s', text));
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return enter(false); }
  bool start_array(std::size_t /*size*/) override { return enter(true); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(std::string& name) override {
    Level& level = levels_.back();
    level.step = mixed('k', name);
    if (!shows_keys()) return true;
    level.path = levels_.size() == 1 ? name : levels_[levels_.size() - 2].path + '.' + name;
    keys_.try_emplace(level.path);
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  struct Level {
    std::uint64_t place = 0;
    /// This is the position in a list, or a hash of the key in an object.
    std::uint64_t step = 0;
    bool is_in_list = false;
    std::string path;
  };

  [[nodiscard]] bool shows_keys() const {
    constexpr std::size_t most_levels = 3;
    constexpr std::size_t most_keys = 100'000;
    if (levels_.empty() || levels_.back().is_in_list) return false;
    return levels_.size() <= most_levels && keys_.size() < most_keys;
  }

  std::uint64_t next_place() {
    if (levels_.empty()) return 0;
    Level& level = levels_.back();
    ++level.step;
    return mixed(level.place, level.step);
  }

  bool add(std::uint64_t value) {
    sum_ += mixed(next_place(), value);
    return true;
  }

  bool number(double value) {
    if (shows_keys()) keys_[levels_.back().path] = fmt::format("{}", value);
    // Adding zero turns -0 into 0.
    return add(mixed('d', std::bit_cast<std::uint64_t>(value + 0.0)));
  }

  bool enter(bool is_list) {
    const std::uint64_t place = mixed(next_place(), is_list ? '[' : '{');
    sum_ += place;
    levels_.push_back({.place = place, .is_in_list = is_list || (!levels_.empty() && levels_.back().is_in_list)});
    return std::ssize(levels_) <= limits::nesting;
  }

  bool leave() {
    levels_.pop_back();
    return true;
  }

  std::uint64_t sum_ = 0;
  std::vector<Level> levels_;
  decltype(Fingerprint::keys) keys_;
};

Fingerprint fingerprint_of(std::istream& stream) {
  if (JsonReader reader; nlohmann::json::sax_parse(stream, &reader)) return reader.fingerprint();
  stream.clear();
  stream.seekg(0);
  std::uint64_t hash = 0;
  for (std::istreambuf_iterator<char> next(stream), end; next != end; ++next) {
    if (const auto byte = static_cast<unsigned char>(*next); std::isspace(byte) == 0) hash = mixed(hash, byte);
  }
  return {hexadecimal(hash)};
}

}  // namespace

bool Fingerprint::has(std::initializer_list<std::string_view> paths) const {
  return std::ranges::all_of(paths, [this](std::string_view path) { return keys.contains(path); });
}

std::string Fingerprint::value(std::string_view path) const {
  const auto found = keys.find(path);
  return found == keys.end() ? "" : found->second;
}

Fingerprint fingerprint_of_text(const std::string& text) {
  std::istringstream stream(text);
  return fingerprint_of(stream);
}

Fingerprint fingerprint_of_file(const std::filesystem::path& path) {
  if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) return {};
  std::ifstream stream(path, std::ios::binary);
  return stream ? fingerprint_of(stream) : Fingerprint();
}

}  // namespace gputwin::inline formats
