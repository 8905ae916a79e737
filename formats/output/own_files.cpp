#include "formats/output/own_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/io/field.hpp"
#include "base/io/interrupts.hpp"
#include "formats/output/recognition.hpp"

namespace gputwin::inline formats {
namespace fs = std::filesystem;
namespace {

constexpr const char* manifest_name = ".gputwin-files.json";
constexpr int manifest_version = 1;

/// A writer that is killed leaves its hidden .NAME.PID behind.
std::vector<fs::path> drafts_in(const fs::path& folder) {
  std::vector<std::string> names = recognised_names();
  names.emplace_back(manifest_name);
  std::vector<fs::path> drafts;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    const std::string ending = file.extension().string();
    const bool has_pid = ending.size() > 1 && ending.find_first_not_of("0123456789", 1) == std::string::npos;
    const auto is_of = [&](const std::string& name) { return file.stem() == "." + name; };
    if (has_pid && std::ranges::any_of(names, is_of)) drafts.push_back(file);
  }
  return drafts;
}

/// This holds the checksums of each file and of the one that it replaced. It is put in place before the files, so
/// whenever a write is cut short, it covers whichever of the two is there. A name without checksums is the user's.
class Manifest {
 public:
  explicit Manifest(const fs::path& folder) : folder_(folder) {
    if (!holds_data(folder / manifest_name)) return;
    try {
      for (const auto& [name, checksums] : Field::of_file(folder / manifest_name)["files"].members()) {
        if (!holds_data(folder / name)) continue;
        std::vector<std::string>& own = checksums_[name];
        for (const Field& checksum : checksums.items()) own.push_back(checksum.text());
      }
    } catch (const InputError&) {
      // The files of a damaged manifest are known by their content.
      checksums_.clear();
    }
  }

  [[nodiscard]] bool lists(const std::string& name) const { return checksums_.contains(name); }

  [[nodiscard]] bool owns(const std::string& name) const {
    if (!lists(name)) return is_recognised(folder_ / name);
    return std::ranges::count(checksums_.at(name), fingerprint_of_file(folder_ / name).checksum) > 0;
  }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> names;
    for (const auto& [name, checksums] : checksums_) names.insert(name);
    return names;
  }

  /// Records what will be written under the name. Returns false if the user's own file there says that already.
  bool admit(const std::string& name, const std::string& checksum, std::ostream& log) {
    const fs::path file = folder_ / name;
    std::vector checksums{checksum};
    if (holds_data(file)) {
      const std::string earlier = fingerprint_of_file(file).checksum;
      const bool is_own = lists(name) ? std::ranges::count(checksums_.at(name), earlier) > 0 : is_recognised(file);
      // Content does not show whether someone has edited a scenario.
      const bool is_doubtful = !lists(name) && name == "scenario.json" && is_newer_than_its_record(file);
      if (is_own && !is_doubtful) {
        checksums.push_back(earlier);
      } else if (earlier == checksum) {
        // Beside the record that is about to be written, the user's file would pass for gputwin's.
        if (!is_own) checksums_.try_emplace(name);
        return false;
      } else {
        keep_copy(file, log);
      }
    }
    checksums_[name] = checksums;
    return true;
  }

  [[nodiscard]] OutputFile file() const {
    Json files = Json::object();
    for (const auto& [name, checksums] : checksums_) files.set(name, checksums);
    return {manifest_name, Json::object({{"version", manifest_version}, {"files", files}}).indented(2) + '\n'};
  }

 private:
  fs::path folder_;
  std::map<std::string, std::vector<std::string>> checksums_;
};

}  // namespace

bool OwnFiles::owns(const std::string& name) const { return Manifest(folder_).owns(name); }

bool OwnFiles::is_users(const std::string& name) const { return holds_data(folder_ / name) && !owns(name); }

std::vector<std::string> OwnFiles::names(const std::vector<OutputFile>& besides) const {
  const Manifest manifest(folder_);
  std::set<std::string> candidates = manifest.names();
  // A file beside a manifest that does not list it was put there by someone else.
  if (candidates.empty()) std::ranges::copy(recognised_names(), std::inserter(candidates, candidates.end()));
  for (const OutputFile& file : besides) candidates.erase(file.name);
  std::erase_if(candidates, [&](const std::string& name) { return contains(name, "/") || !manifest.owns(name); });
  return {candidates.begin(), candidates.end()};
}

void OwnFiles::write(const std::vector<OutputFile>& files, std::ostream& log) const {
  Manifest manifest(folder_);
  std::vector<OutputFile> admitted;
  for (const OutputFile& file : files) {
    if (!manifest.admit(file.name, fingerprint_of_text(file.text).checksum, log)) continue;
    write_files((folder_ / file.name).parent_path(), {});
    admitted.push_back(file);
  }
  admitted.insert(admitted.begin(), manifest.file());
  write_files(folder_, admitted);
}

void OwnFiles::move(const std::vector<std::pair<std::string, std::string>>& from_and_to, std::ostream& log) const {
  Manifest manifest(folder_);
  std::vector<std::pair<std::string, std::string>> moves;
  for (const auto& [from, to] : from_and_to) {
    if (manifest.owns(from) && manifest.admit(to, fingerprint_of_file(folder_ / from).checksum, log))
      moves.emplace_back(from, to);
  }
  if (moves.empty()) return;
  const Uninterrupted uninterrupted;
  write_files(folder_, {manifest.file()});
  for (const auto& [from, to] : moves) {
    std::error_code error;
    fs::rename(folder_ / from, folder_ / to, error);
    if (error) {
      throw InputError(fmt::format("{}: cannot move this to {} ({}); choose another folder", shown(folder_ / from),
                                   shown(to), error.message()));
    }
  }
}

void OwnFiles::remove(std::vector<std::string> names) const {
  const Manifest manifest(folder_);
  std::erase_if(names, [&](const std::string& name) { return !manifest.owns(name); });
  std::error_code ignored;
  for (const std::string& name : names) fs::remove(folder_ / name, ignored);
}

void OwnFiles::remove_folder() const {
  remove(names());
  std::error_code ignored;
  for (const fs::path& draft : drafts_in(folder_)) fs::remove(draft, ignored);
  fs::remove(folder_ / manifest_name, ignored);
  fs::remove(folder_, ignored);
}

bool holds_data(const fs::path& path) {
  std::error_code missing;
  return fs::is_directory(path, missing) || (fs::is_regular_file(path, missing) && !fs::is_empty(path, missing));
}

fs::path free_earlier_name(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path name = fs::path(path).replace_extension(fmt::format("earlier-{}{}", number, path.extension().string()));
    if (std::error_code missing; !fs::exists(fs::symlink_status(name, missing))) return name;
  }
}

void keep_copy(const fs::path& file, std::ostream& log) {
  const fs::path copy = free_earlier_name(file);
  if (std::error_code error; !fs::copy_file(file, copy, error)) {
    throw InputError(fmt::format("{}: cannot keep a copy of this ({}); choose a writable folder with room", shown(file),
                                 error.message()));
  }
  log << fmt::format("Kept the earlier {} as {}, in case it holds work of yours\n", shown(file.filename()),
                     shown(copy));
}

}  // namespace gputwin::inline formats
