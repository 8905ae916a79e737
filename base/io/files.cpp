#include "base/io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <deque>
#include <system_error>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"
#include "base/io/file_bytes.hpp"
#include "base/io/interrupts.hpp"
#include "base/io/plain_text.hpp"
#include "base/limits.hpp"
#include "base/pinned.hpp"
#include "base/text.hpp"

namespace gputwin::inline base {
namespace fs = std::filesystem;
namespace {

std::string last_error() { return std::generic_category().message(errno); }

std::string shown(const fs::path& path) { return printable(path.string(), PATH_MAX); }

[[noreturn]] void cannot_write(const fs::path& path, const std::string& cause) {
  throw InputError(fmt::format("{}: cannot write this ({}); choose a writable folder with room", shown(path), cause));
}

/// A link stays, and the file that it leads to is replaced.
fs::path behind_links(const fs::path& path) {
  std::error_code error;
  if (!fs::is_symlink(path, error)) return path;
  const fs::path target = fs::canonical(path, error);
  if (error) cannot_write(path, "it is a link to nothing");
  return target;
}

/// A draft is written beside its destination, and removed unless it is put in place.
class Draft : Pinned {
 public:
  explicit Draft(const fs::path& destination)
      : destination_(behind_links(destination)),
        draft_(destination_.parent_path() / fmt::format(".{}.{}", destination_.filename().string(), getpid())) {}
  ~Draft() {
    std::error_code ignored;
    fs::remove(draft_, ignored);
  }

  void write(std::string_view text) const {
    struct stat earlier{};
    const bool replaces = stat(destination_.c_str(), &earlier) == 0;
    if (replaces && S_ISDIR(earlier.st_mode)) cannot_write(destination_, "a folder has this name");
    const Descriptor file(open(draft_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666));
    // A private file stays private, where the file system has permissions.
    if (replaces && file.valid()) static_cast<void>(fchmod(file.number(), earlier.st_mode & 0777U));
    if (!file.valid() || !file.write_all(text) || fsync(file.number()) != 0) cannot_write(destination_, last_error());
  }

  void put_in_place() const {
    std::error_code error;
    fs::rename(draft_, destination_, error);
    if (error) cannot_write(destination_, error.message());
  }

 private:
  fs::path destination_;
  fs::path draft_;
};

void write_through(const fs::path& path, std::string_view text) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file.valid() || !file.write_all(text)) cannot_write(path, last_error());
}

}  // namespace

std::string read_text_file(const fs::path& path) {
  try {
    return text_of(read_file_bytes(path, limits::file_bytes));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", shown(path), error.what()));
  }
}

void write_files(const fs::path& folder, const std::vector<OutputFile>& files) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) cannot_write(folder, error.message());
  std::vector<const OutputFile*> regular;
  for (const OutputFile& file : files) {
    // A pipe or a device is not replaced. It may keep us waiting, so it comes while Ctrl-C still works.
    if (fs::is_other(folder / file.name, error)) {
      write_through(folder / file.name, file.text);
    } else {
      regular.push_back(&file);
    }
  }
  const Uninterrupted uninterrupted;
  std::deque<Draft> drafts;
  for (const OutputFile* file : regular) drafts.emplace_back(folder / file->name).write(file->text);
  for (const Draft& draft : drafts) draft.put_in_place();
}

}  // namespace gputwin::inline base
