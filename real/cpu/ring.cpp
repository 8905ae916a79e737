#include "real/cpu/ring.hpp"

#include <algorithm>

#include "real/device/numbers.hpp"

namespace gputwin::real {
namespace {

class RoundWriter {
 public:
  RoundWriter(const Transfer& transfer, int position, int size)
      : transfer_(transfer), position_(position), size_(size), parts_(size) {}

  std::vector<Round> write() {
    const CollectiveOp op = transfer_.op;
    if (op == CollectiveOp::all_reduce || op == CollectiveOp::reduce_scatter) scatter_sums();
    if (op == CollectiveOp::all_reduce || op == CollectiveOp::all_gather) gather();
    if (op == CollectiveOp::broadcast || op == CollectiveOp::reduce) chain();
    if (op == CollectiveOp::all_to_all) exchange();
    if (op == CollectiveOp::send_recv) shift();
    return std::move(rounds_);
  }

 private:
  [[nodiscard]] int around(int index) const { return (index % size_ + size_) % size_; }
  [[nodiscard]] std::size_t offset(int part) const {
    return transfer_.elements * part / parts_ * width_of(transfer_.precision);
  }
  [[nodiscard]] std::size_t length(int part) const { return offset(part + 1) - offset(part); }

  void send(int peer, int part, const std::byte* from) {
    rounds_.back().sends.push_back({peer, from + offset(part), length(part)});
  }
  void receive(int peer, int part, bool adds = false) {
    rounds_.back().receives.push_back(
        {peer, transfer_.out + offset(part), length(part), adds ? transfer_.in + offset(part) : nullptr});
  }
  void keep(int part) {
    send(position_, part, transfer_.in);
    receive(position_, part);
  }

  /// Leaves each rank with the sum of its own part.
  void scatter_sums() {
    for (int step = 0; step < size_ - 1; ++step) {
      rounds_.emplace_back();
      send(around(position_ + 1), around(position_ - step - 1), step == 0 ? transfer_.in : transfer_.out);
      receive(around(position_ - 1), around(position_ - step - 2), true);
    }
  }

  void gather() {
    for (int step = 0; step < size_ - 1; ++step) {
      rounds_.emplace_back();
      const bool own = step == 0 && transfer_.op == CollectiveOp::all_gather;
      send(around(position_ + 1), around(position_ - step), own ? transfer_.in : transfer_.out);
      receive(around(position_ - 1), around(position_ - step - 1));
      if (own) keep(position_);
    }
  }

  /// Each rank passes one part on while the next arrives.
  void chain() {
    constexpr std::size_t part_elements = std::size_t{1} << 17U;
    parts_ = static_cast<int>(std::clamp<std::size_t>(transfer_.elements / part_elements, 1, 1024));
    const bool reduces = transfer_.op == CollectiveOp::reduce;
    const int from = position_ + (reduces ? 1 : -1);
    const int to = position_ + (reduces ? -1 : 1);
    const bool first = from != around(from);
    for (int part = 0; part <= parts_; ++part) {
      rounds_.emplace_back();
      if (part < parts_ && !first) receive(from, part, reduces);
      if (part > 0 && to == around(to)) send(to, part - 1, first ? transfer_.in : transfer_.out);
      if (part > 0 && first && !reduces) keep(part - 1);
    }
  }

  void exchange() {
    rounds_.emplace_back();
    for (int distance = 1; distance <= size_; ++distance) {
      send(around(position_ + distance), around(position_ + distance), transfer_.in);
      receive(around(position_ - distance), around(position_ - distance));
    }
  }

  void shift() {
    parts_ = 1;
    rounds_.emplace_back();
    if (transfer_.to) send(*transfer_.to, 0, transfer_.in);
    if (transfer_.from) receive(*transfer_.from, 0);
  }

  const Transfer& transfer_;
  int position_;
  int size_;
  int parts_;
  std::vector<Round> rounds_;
};

}  // namespace

std::vector<Round> rounds_of(const Transfer& transfer, int position, int size) {
  return RoundWriter(transfer, position, size).write();
}

}  // namespace gputwin::real
