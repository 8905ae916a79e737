#pragma once

#include <memory>
#include <string>

#include "real/cpu/marks.hpp"
#include "real/device/device.hpp"
#include "real/session/heartbeat.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

/// Moves the transfers of one CPU rank. MPI moves data only while it is being called, so a thread calls it beside the
/// kernels.
class MpiNetwork : Pinned {
 public:
  virtual ~MpiNetwork() = default;

  /// Every rank joins the same groups in the same order. It gives null where this one is no member.
  virtual Communicator* join(const Group& group) = 0;
  virtual void drive_until(Mark mark) = 0;
  virtual void close() = 0;
};

/// A process can call this only once in its life.
std::unique_ptr<MpiNetwork> open_mpi_network(Identity identity, Marks& marks, Heartbeat& heartbeat);
std::string mpi_version();

}  // namespace gputwin::real
