#include "real/session/rendezvous.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <random>
#include <sstream>

#include "base/io/descriptor.hpp"
#include "base/io/environment.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "real/failure.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

/// Polls often at first, and then seldom enough for a file server.
void pause_after(Seconds waited) { sleep_for(std::clamp(waited / 10, microseconds(500), Seconds(0.1))); }

std::string random_word() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}", source(), source());
}

bool is_random_word(std::string_view word) {
  return word.size() == random_word().size() && word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_draft_name(std::string_view name) { return name.starts_with('.') && is_random_word(name.substr(1)); }

void remove_entries(const fs::path& folder, const std::function<bool(const std::string& name)>& is_own) {
  std::error_code ignored;
  std::vector<fs::path> own;
  for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
    if (is_own(entry->path().filename())) own.push_back(entry->path());
  }
  for (const fs::path& path : own) fs::remove_all(path, ignored);
}

/// After false, errno holds the cause.
bool publish_draft(const fs::path& draft, const fs::path& path, bool replaces) {
  if (!replaces) {
    if (link(draft.c_str(), path.c_str()) == 0) return true;
    // Not every file system has links; without them two writers may both succeed.
    if (errno == EEXIST) return false;
  }
  return rename(draft.c_str(), path.c_str()) == 0;
}

std::string joined(const std::vector<std::string>& parts) {
  std::string whole;
  for (const std::string& part : parts) whole += fmt::format("{}:{}", part.size(), part);
  return whole;
}

std::vector<std::string> parts_of(const std::string& whole) {
  std::vector<std::string> parts;
  std::istringstream stream(whole);
  for (std::size_t size = 0; stream >> size && stream.ignore() && size <= whole.size();) {
    parts.emplace_back(size, '\0');
    stream.read(parts.back().data(), static_cast<std::streamsize>(size));
  }
  return parts;
}

[[noreturn]] void fail_absent(const std::vector<int>& ranks, const fs::path& place, Seconds timeout) {
  throw RunFailure(fmt::format("rank {} did not join within {}; check that it started, and that every node sees {}",
                               fmt::join(ranks, ", "), to_text(timeout), place.parent_path().string()));
}

/// A greeting is a random word, a space and a host's name.
std::vector<std::string> hosts_in(std::vector<std::string> greetings) {
  for (std::string& greeting : greetings) greeting.erase(0, greeting.find(' ') + 1);
  return greetings;
}

Session host_session(const fs::path& place, int ranks, const std::string& greeting, Seconds timeout) {
  clear_sessions(place);
  const fs::path folder = place / random_word();
  std::error_code error;
  fs::create_directories(folder, error);
  write_atomically(place / "current", folder.filename().string());
  std::vector<std::string> greetings(ranks);
  greetings[0] = greeting;
  for (const Stopwatch watch;; pause_after(watch.elapsed())) {
    std::vector<int> absent;
    for (int rank = 1; rank < ranks; ++rank) {
      if (greetings[rank].empty())
        greetings[rank] = read_if_present(folder / fmt::format("greeting.{}", rank)).value_or("");
      if (greetings[rank].empty()) absent.push_back(rank);
    }
    if (absent.empty()) break;
    check_interrupt();
    if (watch.elapsed() > timeout) fail_absent(absent, place, timeout);
  }
  write_atomically(folder / "greetings", joined(greetings));
  return {folder, hosts_in(greetings)};
}

/// Only the session of this run can answer with this rank's own random word.
Session join_session(const fs::path& place, int rank, const std::string& greeting, Seconds timeout) {
  fs::path greeted;
  for (const Stopwatch watch; watch.elapsed() < timeout; pause_after(watch.elapsed())) {
    check_interrupt();
    const auto current = read_if_present(place / "current");
    if (!current) continue;
    const fs::path folder = place / fs::path(*current).filename();
    try {
      if (folder != greeted) write_atomically(folder / fmt::format("greeting.{}", rank), greeting);
    } catch (const InputError&) {
      // The first rank is clearing an earlier run's session away.
      continue;
    }
    greeted = folder;
    const std::vector<std::string> greetings = parts_of(read_if_present(folder / "greetings").value_or(""));
    if (rank < std::ssize(greetings) && greetings[rank] == greeting) return {folder, hosts_in(greetings)};
  }
  fail_absent({0}, place, timeout);
}

}  // namespace

std::optional<Identity> launched_identity() {
  constexpr auto launchers =
      std::to_array<std::pair<const char*, const char*>>({{"GPUTWIN_RANK", "GPUTWIN_RANKS"},
                                                          {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                                          {"PMI_RANK", "PMI_SIZE"},
                                                          {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}});
  for (const auto& [rank_name, size_name] : launchers) {
    const auto rank = parse_number(environment_variable(rank_name).value_or(""));
    const auto size = parse_number(environment_variable(size_name).value_or(""));
    if (!rank || !size || *rank < 0 || *rank >= *size || *size > limits::gpus) continue;
    // The only task of an allocation, such as its shell, starts ranks as on any other machine.
    if (*size < 2) return std::nullopt;
    return Identity{static_cast<int>(*rank), static_cast<int>(*size)};
  }
  return std::nullopt;
}

std::optional<std::string> read_if_present(const fs::path& path) {
  // Opening the folder makes an NFS client forget that the file was absent.
  const Descriptor folder(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  if (!file.valid() || !file.read_all(bytes)) return std::nullopt;
  return bytes;
}

bool write_atomically(const fs::path& path, std::string_view bytes, bool replaces) {
  const fs::path draft = path.parent_path() / ("." + random_word());
  Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  const bool drafted = file.valid() && file.write_all(bytes);
  if (drafted) file.close();
  const bool written = drafted && publish_draft(draft, path, replaces);
  const int cause = errno;
  unlink(draft.c_str());
  if (written || cause == EEXIST) return written;
  throw InputError(fmt::format("{}: cannot write this ({}); choose a writable folder with room",
                               printable(path.string(), path.string().size()), std::strerror(cause)));
}

Rendezvous::Rendezvous(fs::path folder, Identity identity, std::function<void()> idle)
    : folder_(std::move(folder)), identity_(identity), idle_(std::move(idle)) {}

std::string Rendezvous::await(const std::string& name) const {
  for (const Stopwatch watch;; pause_after(watch.elapsed())) {
    if (auto bytes = read_if_present(folder_ / name)) return std::move(*bytes);
    idle_();
  }
}

std::vector<std::string> Rendezvous::share(std::string_view bytes) {
  const std::string round = fmt::format("round-{}", round_);
  ++round_;
  if (rank() > 0) {
    write_atomically(folder_ / fmt::format("{}.{}", round, rank()), bytes);
    return parts_of(await(round));
  }
  std::vector<std::string> parts{std::string(bytes)};
  for (int other = 1; other < ranks(); ++other) parts.push_back(await(fmt::format("{}.{}", round, other)));
  if (ranks() > 1) write_atomically(folder_ / round, joined(parts));
  return parts;
}

fs::path rendezvous_folder(const fs::path& folder) { return folder / ".ranks"; }

void clear_sessions(const fs::path& place) {
  remove_entries(
      place, [](const std::string& name) { return is_random_word(name) || is_draft_name(name) || name == "current"; });
  rmdir(place.c_str());
}

void clear_drafts(const fs::path& folder) {
  std::error_code ignored;
  remove_entries(folder, [&](const std::string& name) {
    return is_draft_name(name) && fs::is_regular_file(folder / name, ignored);
  });
}

Session open_session(const fs::path& place, Identity identity, Seconds timeout) {
  const std::string greeting = random_word() + " " + host_name();
  return identity.rank == 0 ? host_session(place, identity.ranks, greeting, timeout)
                            : join_session(place, identity.rank, greeting, timeout);
}

}  // namespace gputwin::real
