#pragma once

namespace gputwin::inline base {

/// Interfaces, and classes that own a resource or are pointed at, derive from this so that nobody copies or moves them.
class Pinned {
 public:
  Pinned(const Pinned&) = delete;
  Pinned(Pinned&&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  Pinned& operator=(Pinned&&) = delete;

 protected:
  Pinned() = default;
  ~Pinned() = default;
};

}  // namespace gputwin::inline base
