#include "real/session/heartbeat.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace gputwin::real {

Heartbeat::Heartbeat(std::optional<int> inherited)
    : file_(inherited ? *inherited : memfd_create("gputwin-heartbeat", 0)) {
  void* memory = MAP_FAILED;
  if (file_.valid() && ftruncate(file_.number(), sizeof(Shared)) == 0) {
    memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file_.number(), 0);
  }
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot share memory with a rank");
  shared_ = static_cast<Shared*>(memory);
}

Heartbeat::~Heartbeat() { munmap(shared_, sizeof(Shared)); }

void Heartbeat::begin(std::string_view activity) {
  for (std::size_t i = 0; i < shared_->activity.size(); ++i) {
    shared_->activity.at(i).store(i < activity.size() ? activity[i] : '\0', std::memory_order_relaxed);
  }
  advance();
}

std::string Heartbeat::activity() const {
  std::string text;
  for (const char letter : shared_->activity) {
    if (letter == '\0') break;
    text += letter;
  }
  return text;
}

}  // namespace gputwin::real
