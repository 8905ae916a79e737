#pragma once

#include <nccl.h>

#include <deque>
#include <string>

#include "real/cuda/runtime.hpp"
#include "real/session/heartbeat.hpp"

namespace gputwin::real {

class NcclCommunicator final : public Communicator {
 public:
  /// The first rank of a group makes its key, and gives it to the others.
  static std::string make_key();
  static std::string version();
  static std::size_t key_size() { return sizeof(ncclUniqueId); }

  /// Blocks until the whole group has come. `kernels` is the stream that transfers are ordered after.
  NcclCommunicator(std::string_view key, int position, int size, cudaStream_t kernels, Events& events);

  Flight start(const Transfer& transfer) override;
  /// Throws if NCCL has met an error. Returns whether a transfer has begun and not ended.
  bool poll(Heartbeat& heartbeat);
  /// Call this before the marks are used again.
  void forget_flights() { flights_.clear(); }
  /// The whole group calls it. The destructor does not, since after a failure it would wait for ever.
  void close();

 private:
  void enqueue(const Transfer& transfer);

  cudaStream_t kernels_;
  Events& events_;
  OwnedStream stream_;
  ncclComm_t communicator_ = nullptr;
  std::deque<Flight> flights_;
};

}  // namespace gputwin::real
