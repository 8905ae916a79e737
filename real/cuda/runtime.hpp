#pragma once

#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "real/device/device.hpp"
#include "real/failure.hpp"

namespace gputwin::real {

inline void check(cudaError_t status, std::string_view call) {
  if (status != cudaSuccess)
    throw RunFailure(fmt::format("{} failed: {} ({})", call, cudaGetErrorString(status), cudaGetErrorName(status)));
}

/// Nothing can be done about a failure to release a handle.
template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(Release(handle)); }
};

template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

/// It does not wait for the default stream. Kernels of an urgent stream get multiprocessors first.
inline OwnedStream make_stream(bool urgent) {
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, urgent ? highest : lowest),
        "cudaStreamCreateWithPriority");
  return OwnedStream(stream);
}

/// Keeps a GPU's marks. The events are made once, and used again after each restart.
class Events {
 public:
  /// The first mark is time zero.
  void restart(cudaStream_t stream) {
    used_ = 0;
    check(cudaEventSynchronize(event(record(stream))), "cudaEventSynchronize");
  }

  Mark record(cudaStream_t stream) {
    if (used_ == events_.size()) {
      cudaEvent_t made = nullptr;
      check(cudaEventCreate(&made), "cudaEventCreate");
      events_.emplace_back(made);
    }
    const auto mark = static_cast<Mark>(used_);
    ++used_;
    check(cudaEventRecord(event(mark), stream), "cudaEventRecord");
    return mark;
  }

  void hold(cudaStream_t stream, Mark until) const {
    check(cudaStreamWaitEvent(stream, event(until), 0), "cudaStreamWaitEvent");
  }

  [[nodiscard]] bool reached(Mark mark) const {
    const cudaError_t status = cudaEventQuery(event(mark));
    if (status != cudaErrorNotReady) check(status, "a kernel");
    return status == cudaSuccess;
  }

  [[nodiscard]] Seconds time_of(Mark mark) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, event(Mark{}), event(mark)), "cudaEventElapsedTime");
    return Seconds(milliseconds / 1e3);
  }

 private:
  [[nodiscard]] cudaEvent_t event(Mark mark) const { return events_.at(static_cast<std::size_t>(mark)).get(); }

  std::vector<Owned<cudaEvent_t, cudaEventDestroy>> events_;
  std::size_t used_ = 0;
};

}  // namespace gputwin::real
