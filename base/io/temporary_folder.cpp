#include "base/io/temporary_folder.hpp"

#include <cstdlib>
#include <string>

#include "base/error.hpp"

namespace gputwin::inline base {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  std::string pattern = std::filesystem::temp_directory_path(error) / "gputwin-XXXXXX";
  if (error || mkdtemp(pattern.data()) == nullptr)
    throw InputError("cannot make a temporary folder; set TMPDIR to a writable one");
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace gputwin::inline base
