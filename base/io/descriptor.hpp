#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace gputwin::inline base {

/// Owns a POSIX file descriptor. After a call that returns false, errno holds the cause.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor(Descriptor&&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() { close(); }

  [[nodiscard]] bool valid() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool write_all(std::string_view bytes) const;
  /// Appends up to the end of the file, or until `bytes` holds at least `enough`.
  [[nodiscard]] bool read_all(std::string& bytes, std::size_t enough = std::string::npos) const;
  void close();

 private:
  int number_;
};

}  // namespace gputwin::inline base
