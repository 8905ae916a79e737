#pragma once

#include "tests/sim/replay/replay_support.hpp"

namespace gputwin::sim {

inline constexpr std::string_view a100 = R"("A100-SXM4-80GB")";
inline constexpr int compute_stream = 7;
inline constexpr int nccl_stream = 20;

/// Writes a profiler trace of one step. Times are in microseconds.
class Recorded {
 public:
  Recorded(int rank, int world, double step, double clock = 1.7e15) : rank_(rank), world_(world), clock_(clock) {
    event("user_annotation", "ProfilerStep#1", 0, step, Json::object());
  }

  Recorded& call(std::string_view name, double start, double length = 1) {
    return event("cuda_runtime", name, start, length, Json::object({{"correlation", ++correlation_}}));
  }

  Recorded& kernel(std::string_view name, double launch, double start, double length, int stream = compute_stream,
                   Json args = Json::object()) {
    call("cudaLaunchKernel", launch);
    return event("kernel", name, start, length,
                 args.set("correlation", correlation_).set("stream", stream).set("device", 0));
  }

  /// Also adds the wait by which its stream follows the one that issues it.
  Recorded& collective(std::string_view name, double floats, double launch, double start, double length,
                       Json args = Json::object(), int stream = nccl_stream) {
    call("cudaStreamWaitEvent", launch - 1);
    return kernel("ncclDevKernel_Generic", launch, start, length, stream,
                  args.set("Collective name", name).set("In msg nelems", floats).set("dtype", "Float"));
  }

  Recorded& event(std::string_view category, std::string_view name, double start, double length, const Json& args) {
    events_.push(Json::object({{"ph", "X"},
                               {"cat", category},
                               {"name", name},
                               {"tid", 1},
                               {"ts", clock_ + start},
                               {"dur", length},
                               {"args", args}}));
    return *this;
  }

  [[nodiscard]] std::string write(const Scratch& scratch) const {
    const Json device = Json::object({{"id", 0}, {"name", "NVIDIA A100-SXM4-80GB"}});
    return scratch.write(fmt::format("r{}.json", rank_),
                         Json::object({{"distributedInfo", Json::object({{"rank", rank_}, {"world_size", world_}})},
                                       {"deviceProperties", Json::array().push(device)},
                                       {"traceEvents", events_}})
                             .compact());
  }

 private:
  int rank_;
  int world_;
  double clock_;
  int correlation_ = 0;
  Json events_ = Json::array();
};

inline Json in_group(std::string_view ranks, int size) {
  return Json::object({{"Process Group Name", ranks}, {"Process Group Ranks", ranks}, {"Group size", size}});
}

}  // namespace gputwin::sim
