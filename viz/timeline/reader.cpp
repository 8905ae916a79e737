#include "viz/timeline/reader.hpp"

#include <fmt/format.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <functional>
#include <memory>

#include "base/error.hpp"
#include "base/io/version.hpp"
#include "base/limits.hpp"
#include "viz/timeline/builder.hpp"

namespace gputwin::viz {
namespace {

constexpr std::size_t most_bytes = std::size_t{4} << 30U;
constexpr std::string_view mend = "give the timeline.json, or the folder, that --out wrote";

/// Fills a buffer, and returns how much it filled: 0 at the end.
using Source = std::function<std::size_t(char*, std::size_t)>;

// NOLINTBEGIN(readability-identifier-naming,readability-convert-member-functions-to-static): RapidJSON's interfaces.
class Stream {
 public:
  using Ch = char;

  explicit Stream(Source source) : source_(std::move(source)), buffer_(std::size_t{1} << 16U) {
    refill();
    if (constexpr std::string_view mark = "\xEF\xBB\xBF"; std::string_view(at_, end_).starts_with(mark)) {
      for (std::size_t i = 0; i < mark.size(); ++i) Take();
    }
  }

  [[nodiscard]] char Peek() const { return *at_; }
  char Take() {
    const char letter = *at_;
    line_ += letter == '\n' ? 1 : 0;
    if (++at_ >= end_) refill();
    return letter;
  }
  [[nodiscard]] std::size_t Tell() const { return bytes_; }
  char* PutBegin() { return nullptr; }
  void Put(char /*letter*/) {}
  std::size_t PutEnd(char* /*begin*/) { return 0; }

  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] bool ended() const { return at_ == end_; }

 private:
  void refill() {
    const std::size_t count = source_(buffer_.data(), buffer_.size() - 1);
    bytes_ += count;
    if (bytes_ > most_bytes) throw InputError("larger than the limit of 4 GiB; write the timeline with fewer GPUs");
    buffer_[count] = '\0';
    at_ = buffer_.data();
    end_ = at_ + count;
  }

  Source source_;
  std::vector<char> buffer_;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  std::size_t bytes_ = 0;
  std::size_t line_ = 1;
};

class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
 public:
  explicit Handler(LoadedTimeline& timeline) : timeline_(timeline), builder_(timeline) {}

  bool StartObject() {
    if (open() == event_depth && section_ == Section::events)
      event_ = {.notes = {static_cast<std::uint32_t>(timeline_.notes.size())}};
    if (depth_ == 2 && key_ == "gputwin") section_ = Section::about;
    if (section_ == Section::events && depth_ == event_depth + 1) in_arguments_ = key_ == "args";
    return true;
  }
  bool EndObject(rapidjson::SizeType /*members*/) {
    if (depth_ == event_depth && section_ == Section::events) builder_.add(event_);
    return close();
  }
  bool StartArray() {
    if (open() == 1 || (depth_ == 2 && key_ == "traceEvents" && !is_ours_)) refuse_foreign_trace();
    if (depth_ == 2 && key_ == "traceEvents") {
      section_ = Section::events;
      has_events_ = true;
    }
    return true;
  }
  bool EndArray(rapidjson::SizeType /*items*/) { return close(); }
  bool Key(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    key_.assign(text, length);
    return true;
  }
  bool String(const char* letters, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view text(letters, length);
    if (in_argument()) add_note(timeline_.words.add(text), 0);
    if (!in_event()) return true;
    if (is("ph")) event_.phase = text.size() == 1 ? text.front() : '\0';
    if (is("name")) event_.name = timeline_.words.add(text);
    if (is("cat")) event_.category = timeline_.words.add(text);
    if (std::uint64_t id = 0; (is("bind_id") || is("message")) && text.starts_with("0x")) {
      std::from_chars(letters + 2, letters + length, id, 16);
      event_.message = id;
    }
    return true;
  }
  bool Bool(bool value) {
    if (in_argument() && is("critical")) event_.notes.critical = value;
    if (in_event() && (is("flow_out") || is("sends"))) event_.sends = value;
    if (section_ == Section::about && is("abridged")) timeline_.abridged = value;
    return true;
  }
  /// RapidJSON 1.1 overflows on some exponents, so numbers are converted here.
  bool RawNumber(const char* letters, rapidjson::SizeType length, bool /*copy*/) {
    constexpr double largest = 1e24;
    double value = 0;
    if (std::from_chars(letters, letters + length, value).ec != std::errc() || std::abs(value) > largest)
      throw InputError(fmt::format("the number of \"{}\" is out of range; write the timeline again", printable(key_)));
    if (in_argument()) add_note(none, value);
    if (section_ == Section::about) read_about(value);
    if (!in_event()) return true;
    if (is("pid")) event_.process = identifier(value);
    if (is("tid")) event_.thread = identifier(value);
    if (is("ts")) event_.start = microseconds(value);
    if (is("dur")) event_.duration = microseconds(value);
    return true;
  }
  // NOLINTEND(readability-identifier-naming,readability-convert-member-functions-to-static)

  [[nodiscard]] bool is_ours() const { return is_ours_; }
  [[nodiscard]] bool has_events() const { return has_events_; }
  void finish() { builder_.finish(); }

 private:
  enum class Section : std::uint8_t { other, about, events };
  static constexpr int event_depth = 3;

  [[noreturn]] static void refuse_foreign_trace() {
    throw InputError(fmt::format(
        R"(gputwin did not write this; {}. A profiler's trace opens through a scenario with "replay")", mend));
  }

  static std::int64_t identifier(double value) { return std::llround(std::clamp(value, -1e18, 1e18)); }
  [[nodiscard]] bool is(std::string_view key) const { return key_ == key; }
  [[nodiscard]] bool in_event() const { return section_ == Section::events && depth_ == event_depth; }
  [[nodiscard]] bool in_argument() const { return in_arguments_ && depth_ == event_depth + 1; }

  int open() {
    if (++depth_ > limits::nesting) throw InputError(fmt::format("nested over {} deep; {}", limits::nesting, mend));
    return depth_;
  }
  bool close() {
    if (--depth_ == 1) section_ = Section::other;
    if (depth_ == event_depth) in_arguments_ = false;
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
  Handler handler(timeline);
  std::optional<Stream> stream;
  try {
    stream.emplace(std::move(source));
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(*stream, handler);
    if (result.IsError() && handler.is_ours()) {
      throw InputError(stream->ended() ? "this timeline is cut short; copy or write it again"
                                       : fmt::format("this timeline is damaged; copy or write it again. {}",
                                                     rapidjson::GetParseError_En(result.Code())));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: line {}: {}", origin, stream ? stream->line() : 1, error.what()));
  }
  if (!handler.has_events()) throw InputError(fmt::format("{}: this is not a timeline; {}", origin, mend));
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
