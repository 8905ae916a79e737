#include "base/io/descriptor.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>

namespace gputwin::inline base {

bool Descriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

bool Descriptor::read_all(std::string& bytes, std::size_t enough) const {
  std::array<char, 1U << 16U> buffer{};
  while (bytes.size() < enough) {
    const ssize_t count = read(number_, buffer.data(), buffer.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return true;
}

void Descriptor::close() {
  if (valid()) ::close(number_);
  number_ = -1;
}

}  // namespace gputwin::inline base
