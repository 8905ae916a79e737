#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/gpu.hpp"

namespace gputwin::inline hardware {

enum class CollectiveOp : std::uint8_t;
enum class NetworkKind : std::uint8_t;

enum class MeasurementKind : std::uint8_t {
  collective,
  gemm,
  memory,
  softmax,
  optimizer,
  launch,
  pinned_copy,
  pageable_copy,
  peer_copy,
  peer_latency,
  overlap,
  idle_power,
  busy_power
};
inline constexpr auto measurement_kind_names = std::to_array<std::string_view>(
    {"collective", "gemm", "memory", "softmax", "optimizer", "launch", "pinned-copy", "pageable-copy", "peer-copy",
     "peer-latency", "overlap", "idle-power", "busy-power"});
constexpr const auto& names_of(MeasurementKind /*kind*/) { return measurement_kind_names; }

/// One raw reading. Each kind of measurement fills in only some of it.
struct Sample {
  Bytes bytes;
  /// The m, n and k of a GEMM.
  std::optional<std::array<int, 3>> shape;
  /// The two devices of a copy.
  std::optional<std::array<int, 2>> between;
  Seconds time;
  /// Of a GEMM beside a collective: its time without one.
  Seconds time_alone;
  Bandwidth rate;
  Watts power;
  /// The standard error of `time`, over `time`.
  double noise = 0;
  /// Why it is not used, such as "throttled"; empty for a good one.
  std::string flag;
  /// The fitted model over the reading, less one.
  std::optional<double> residual;
};

/// Readings of one kind, and where and when they were taken.
struct Measurement {
  MeasurementKind kind = MeasurementKind::collective;
  /// A file's name, or a command.
  std::string source;
  std::string date;
  std::vector<std::string> hosts;
  /// The kinds of GPU that took part; empty where the source does not say.
  std::vector<std::string> gpus;
  /// On its host.
  std::optional<int> device;
  Precision precision = Precision::fp32;

  CollectiveOp op{};
  int ranks = 0;
  std::optional<int> nodes;
  /// One thread launched for several GPUs, which puts a floor under small times that training does not have.
  bool one_thread = false;
  /// Of each node.
  std::optional<int> nics;
  std::optional<Bandwidth> nic_bandwidth;

  std::vector<Sample> samples;

  /// Nobody stated `nic_bandwidth`: it is the likeliest rating for the measured rates.
  bool nic_bandwidth_assumed = false;
  /// The ratings of the other links that it ran over. Where one is absent, it is taken to be the scenario's.
  std::optional<NetworkKind> network;
  std::optional<Interconnect> interconnect;
  /// Each GPU has these links.
  std::optional<Bandwidth> link_bandwidth;
  std::optional<Bandwidth> pcie_bandwidth;
  std::optional<int> gpus_per_host_link;
  std::optional<bool> peer_to_peer;

  /// Whether both measure the same thing in the same place, so that the later one replaces the other.
  [[nodiscard]] bool repeats(const Measurement& other) const {
    return kind == other.kind && hosts == other.hosts && gpus == other.gpus && device == other.device &&
           precision == other.precision && op == other.op && ranks == other.ranks && nodes == other.nodes;
  }
};

}  // namespace gputwin::inline hardware
