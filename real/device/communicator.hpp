#pragma once

#include <cstddef>
#include <optional>

#include "base/pinned.hpp"
#include "hardware/collective.hpp"

namespace gputwin::real {

/// A mark is a point in a device's queues of work. It is valid until the device's clock restarts.
enum class Mark : int {};  // NOLINT(performance-enum-size)

/// `in` and `out` are apart, and each has room for the whole message. A rank's share of a gather or a scatter lies
/// where it lies in the whole. The root is the first rank. All of `out` may be used as scratch.
struct Transfer {
  CollectiveOp op = CollectiveOp::all_reduce;
  /// It is fp32, fp16 or bf16.
  Precision precision = Precision::fp32;
  /// This counts the whole message. Where that is cut into shares, it is a multiple of the number of ranks.
  std::size_t elements = 0;
  const std::byte* in = nullptr;
  std::byte* out = nullptr;
  /// A send_recv names its peers by their positions in the group.
  std::optional<int> to;
  std::optional<int> from;
};

struct Flight {
  Mark begin{};
  Mark end{};
};

/// Joins a group of ranks. It runs their transfers in order, one at a time, beside the device's kernels.
class Communicator : Pinned {
 public:
  Communicator(int position, int size) : position_(position), size_(size) {}
  virtual ~Communicator() = default;

  /// Gives this rank's position in the group.
  [[nodiscard]] int position() const { return position_; }
  [[nodiscard]] int size() const { return size_; }
  /// Returns at once. The transfer begins after the kernels that were queued before it.
  virtual Flight start(const Transfer& transfer) = 0;

 private:
  int position_;
  int size_;
};

}  // namespace gputwin::real
