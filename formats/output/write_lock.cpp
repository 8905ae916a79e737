#include "formats/output/write_lock.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>

#include "base/error.hpp"

namespace gputwin::inline formats {
namespace fs = std::filesystem;
namespace {

/// A file system without locks is trusted.
bool try_lock(const Descriptor& file) {
  struct flock whole{};
  whole.l_type = F_WRLCK;
  return fcntl(file.number(), F_SETLK, &whole) == 0 || (errno != EACCES && errno != EAGAIN);
}

bool is_named(const Descriptor& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.number(), &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

WriteLock::WriteLock(const fs::path& file, const std::string& subject) {
  const Uninterrupted uninterrupted;
  // A holder that is leaving takes the file and its folders away, perhaps between two of these steps.
  constexpr int tries = 8;
  int cause = 0;
  for (int attempt = 0; attempt < tries; ++attempt) {
    const bool has_folder = make_folders(file.parent_path());
    const int number = has_folder ? open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666) : -1;
    cause = errno;
    if (number < 0) continue;
    descriptor_.emplace(number);
    if (!try_lock(*descriptor_))
      throw InputError(subject + ": another gputwin is writing there; wait for it to end, or choose another name");
    if (!is_named(*descriptor_, file)) continue;
    file_.emplace(file);
    return;
  }
  throw InputError(fmt::format("{}: cannot write there ({}); choose a writable folder with room", subject,
                               std::generic_category().message(cause)));
}

bool WriteLock::make_folders(const fs::path& folder) {
  fs::path part;
  for (const fs::path& step : folder) {
    part /= step;
    if (std::error_code missing; fs::exists(part, missing)) continue;
    if (mkdir(part.c_str(), 0777) != 0) return false;
    folders_.emplace_front(part);
  }
  return true;
}

}  // namespace gputwin::inline formats
