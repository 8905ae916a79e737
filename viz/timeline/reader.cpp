#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <functional>
#include <istream>
#include <memory>

#include "base/error.hpp"
#include "base/io/version.hpp"
#include "base/limits.hpp"
#include "viz/timeline/builder.hpp"
#include "viz/timeline/loaded_timeline.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t most_bytes = std::size_t{4} << 30U;
constexpr std::string_view advice = "give the timeline.json, or the folder, that --out wrote";

/// Fills a buffer and returns how much it filled, which is 0 at the end.
using Source = std::function<std::size_t(char*, std::size_t)>;

/// Hands a source to the parser piece by piece, and knows how far that has read.
class SourceBuffer final : public std::streambuf {
 public:
  explicit SourceBuffer(Source source) : source_(std::move(source)), buffer_(std::size_t{1} << 16U) {}

  /// The last character read does not count, since the parser looks one past a number.
  [[nodiscard]] std::ptrdiff_t line() const {
    return 1 + earlier_lines_ + (gptr() == eback() ? 0 : std::count(eback(), gptr() - 1, '\n'));
  }
  [[nodiscard]] bool ended() const { return ended_; }

 protected:
  int_type underflow() override {
    earlier_lines_ += std::count(eback(), egptr(), '\n');
    setg(nullptr, nullptr, nullptr);
    const std::size_t count = source_(buffer_.data(), buffer_.size());
    bytes_ += count;
    if (bytes_ > most_bytes) throw InputError("larger than the limit of 4 GiB; write the timeline with fewer GPUs");
    setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
    ended_ = count == 0;
    return ended_ ? traits_type::eof() : traits_type::to_int_type(buffer_.front());
  }

 private:
  Source source_;
  std::vector<char> buffer_;
  std::size_t bytes_ = 0;
  std::ptrdiff_t earlier_lines_ = 0;
  bool ended_ = false;
};

/// Takes the parser's events, and passes each whole trace event to the builder.
class EventHandler final : public nlohmann::json::json_sax_t {
 public:
  EventHandler(LoadedTimeline& timeline, const SourceBuffer& input)
      : timeline_(timeline), input_(input), builder_(timeline) {}

  bool start_object(std::size_t /*members*/) override {
    open();
    if (in_event()) event_ = {.notes = {static_cast<std::uint32_t>(timeline_.notes.size())}};
    if (depth_ == 2 && is("gputwin")) section_ = Section::about;
    if (section_ == Section::events && depth_ == event_depth + 1) in_arguments_ = is("args");
    return true;
  }
  bool end_object() override {
    if (in_event()) builder_.add(event_);
    return close();
  }
  bool start_array(std::size_t /*items*/) override {
    open();
    const bool holds_events = depth_ == 2 && is("traceEvents");
    if (depth_ == 1 || (holds_events && !is_ours_)) refuse_foreign_trace();
    if (holds_events) {
      section_ = Section::events;
      has_events_ = true;
    }
    return true;
  }
  bool end_array() override { return close(); }
  bool key(std::string& text) override {
    key_ = text;
    return true;
  }
  bool string(std::string& text) override {
    if (in_argument()) add_note(timeline_.words.add(text), 0);
    if (!in_event()) return true;
    if (is("ph")) event_.phase = text.size() == 1 ? text.front() : '\0';
    if (is("name")) event_.name = timeline_.words.add(text);
    if (is("cat")) event_.category = timeline_.words.add(text);
    if (std::uint64_t id = 0; (is("bind_id") || is("message")) && text.starts_with("0x")) {
      std::from_chars(text.data() + 2, text.data() + text.size(), id, 16);
      event_.message = id;
    }
    return true;
  }
  bool boolean(bool value) override {
    if (in_argument() && is("critical")) event_.notes.critical = value;
    if (in_event() && (is("flow_out") || is("sends"))) event_.sends = value;
    if (section_ == Section::about && is("abridged")) timeline_.abridged = value;
    return true;
  }
  bool number_integer(std::int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& text) override {
    constexpr double largest = 1e24;
    const bool underflows = value == 0 && text.find_first_of("123456789") < text.find_first_of("eE");
    if (underflows || std::abs(value) > largest) refuse_number();
    return number(value);
  }
  bool null() override { return true; }
  bool binary(binary_t& /*bytes*/) override { return true; }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    constexpr int number_overflow = 406;
    if (error.id == number_overflow) refuse_number();
    if (!is_ours_) return false;
    if (input_.ended()) throw InputError("this timeline is cut short; copy or write it again");
    // The library puts its own tag and the place before " - ".
    const std::string_view message = error.what();
    const std::string_view cause = message.substr(message.find(" - ") + 3);
    throw InputError("this timeline is damaged; copy or write it again. The parser says: " + printable(cause, 200));
  }

  [[nodiscard]] bool has_events() const { return has_events_; }
  void finish() { builder_.finish(); }

 private:
  enum class Section : std::uint8_t { other, about, events };
  static constexpr int event_depth = 3;

  [[noreturn]] static void refuse_foreign_trace() {
    throw InputError(fmt::format(
        R"(gputwin did not write this; {}. A profiler's trace opens through a scenario with "replay")", advice));
  }

  [[noreturn]] void refuse_number() const {
    throw InputError(fmt::format("the number of \"{}\" is out of range; write the timeline again", printable(key_)));
  }

  static std::int64_t identifier(double value) { return std::llround(std::clamp(value, -1e18, 1e18)); }
  [[nodiscard]] bool is(std::string_view key) const { return key_ == key; }
  [[nodiscard]] bool in_event() const { return section_ == Section::events && depth_ == event_depth; }
  [[nodiscard]] bool in_argument() const { return in_arguments_ && depth_ == event_depth + 1; }

  void open() {
    ++depth_;
    if (depth_ > limits::nesting) throw InputError(fmt::format("nested over {} deep; {}", limits::nesting, advice));
  }
  bool close() {
    --depth_;
    if (depth_ == 1) section_ = Section::other;
    if (depth_ == event_depth) in_arguments_ = false;
    return true;
  }

  bool number(double value) {
    if (in_argument()) add_note(none, value);
    if (section_ == Section::about) read_about(value);
    if (!in_event()) return true;
    if (is("pid")) event_.process = identifier(value);
    if (is("tid")) event_.thread = identifier(value);
    if (is("ts")) event_.start = microseconds(value);
    if (is("dur")) event_.duration = microseconds(value);
    return true;
  }

  void add_note(Word text, double number) {
    constexpr int most_notes = 64;
    if (event_.notes.count == most_notes) return;
    timeline_.notes.push_back({timeline_.words.add(key_), text, number});
    ++event_.notes.count;
  }

  void read_about(double value) {
    if (is("gpus")) timeline_.all_gpus = static_cast<int>(std::clamp<double>(value, 0, INT_MAX));
    if (is("gap_from_s")) timeline_.gap.from = Seconds(value);
    if (is("gap_to_s")) timeline_.gap.to = Seconds(value);
    if (!is("version")) return;
    is_ours_ = true;
    if (value <= timeline_version) return;
    throw InputError(fmt::format("gputwin.version {}: this gputwin reads versions up to {}; use a newer gputwin", value,
                                 timeline_version));
  }

  LoadedTimeline& timeline_;
  const SourceBuffer& input_;
  TimelineBuilder builder_;
  TraceEvent event_;
  std::string key_;
  Section section_ = Section::other;
  int depth_ = 0;
  bool in_arguments_ = false;
  bool is_ours_ = false;
  bool has_events_ = false;
};

LoadedTimeline load_timeline(Source source, const std::string& origin) {
  LoadedTimeline timeline;
  SourceBuffer input(std::move(source));
  EventHandler handler(timeline, input);
  try {
    std::istream stream(&input);
    nlohmann::json::sax_parse(stream, &handler);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: line {}: {}", origin, input.line(), error.what()));
  }
  if (!handler.has_events()) throw InputError(fmt::format("{}: this is not a timeline; {}", origin, advice));
  handler.finish();
  return timeline;
}

}  // namespace

LoadedTimeline load_timeline_file(const std::filesystem::path& path) {
  const std::string origin = printable(path.string(), PATH_MAX);
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) {
    throw InputError(
        fmt::format("{}: cannot read this file ({}); check the path", origin, std::generic_category().message(errno)));
  }
  return load_timeline(
      [&](char* buffer, std::size_t size) -> std::size_t {
        const int count = gzread(file.get(), buffer, static_cast<unsigned>(size));
        if (count < 0) throw InputError("this file cannot be read or unpacked; copy it again");
        return count;
      },
      origin);
}

LoadedTimeline load_timeline_text(std::string_view text, const std::string& origin) {
  return load_timeline(
      [&](char* buffer, std::size_t size) {
        const std::size_t count = text.copy(buffer, size);
        text.remove_prefix(count);
        return count;
      },
      origin);
}

}  // namespace gputwin::viz
