#include <fmt/format.h>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "hardware/collective.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr double largest_reading = 1e18;

template <std::size_t count>
Value<std::array<int, count>> whole_numbers(int least) {
  using Numbers = std::array<int, count>;
  const auto list = takes::list_of(takes::integer(least, limits::dimension));
  const auto read = [=](const Field& field) {
    if (field.items().size() != count) field.fail(fmt::format("list {} whole numbers", count));
    Numbers numbers{};
    std::ranges::copy(list.read(field), numbers.begin());
    return numbers;
  };
  const auto write = [](const Numbers& numbers) { return Json(std::vector(numbers.begin(), numbers.end())); };
  return {read, write, schemas::of_length(list.schema, count, count)};
}

/// A reading is a plain number in base units. Zero stands for none, and is not written.
template <class Q, class Spelt = double>
Value<Q> plain_reading() {
  const Value<double> number = takes::number(1 / largest_reading, largest_reading);
  return {[=](const Field& field) { return Q(number.read(field)); },
          [](const Q& value) { return value > Q() ? Json(static_cast<Spelt>(value / Q(1))) : Json(); }, number.schema};
}

const Keys<Sample>& sample_keys() {
  using S = Sample;
  const KeyOptions none{.by_default = "none"};
  static const Keys<S> keys(
      "sample",
      Key("bytes", &S::bytes, plain_reading<Bytes, std::int64_t>(), "The operation moved this many bytes.", none),
      Key("shape", &S::shape, whole_numbers<3>(1), "These are the m, n and k of a GEMM.", none),
      Key("between", &S::between, whole_numbers<2>(0), "A copy ran between these two devices.", none),
      Key("time_s", &S::time, plain_reading<Seconds>(), "The operation took this many seconds.", none),
      Key("time_alone_s", &S::time_alone, plain_reading<Seconds>(),
          "A GEMM that was timed beside a collective took this many seconds without one.", none),
      Key("bytes_per_s", &S::rate, plain_reading<Bandwidth>(), "A copy ran at this rate.", none),
      Key("power_w", &S::power, plain_reading<Watts>(), "The GPU drew this many watts.", none),
      Key("noise", &S::noise, plain_reading<double>(), "This is the standard error of the time, over the time.", none),
      Key("flag", &S::flag, takes::text(), "This says why the sample is left out, as `throttled` does.",
          {.written = Written::unless_default}),
      Key("residual", &S::residual, takes::number(-1, largest_reading),
          "This is the fitted model over the sample, less one.", none));
  return keys;
}

/// Gives the keys without which a sample of this kind says nothing.
std::vector<std::string_view> needed_keys(MeasurementKind kind) {
  using enum MeasurementKind;
  if (kind == collective || kind == memory || kind == softmax || kind == optimizer) return {"bytes", "time_s"};
  if (kind == gemm) return {"shape", "time_s"};
  if (kind == overlap) return {"time_s", "time_alone_s"};
  if (kind == launch || kind == peer_latency) return {"time_s"};
  return {kind == idle_power || kind == busy_power ? "power_w" : "bytes_per_s"};
}

Key<Measurement> written_only_for(MeasurementKind kind, Key<Measurement> row) {
  return written_if([kind](const Measurement& measurement) { return measurement.kind == kind; }, std::move(row));
}

/// Other kinds of measurement pass over such a key.
Key<Measurement> of_collective(Key<Measurement> row) {
  row.read = [read = row.read](const Field& field, Measurement& measurement, auto& context) {
    if (measurement.kind == MeasurementKind::collective) read(field, measurement, context);
  };
  return written_only_for(MeasurementKind::collective, std::move(row));
}

Keys<Measurement> make_measurement_keys() {
  using M = Measurement;
  const auto texts = takes::one_or_many(takes::text());
  const auto rate = takes::quantity<Bandwidth>();
  const auto in_a_node = takes::integer(1, limits::gpus_per_node);
  const KeyOptions needed{.by_default = "none, but a collective needs it"};
  const KeyOptions of_scenario{.by_default = "the scenario's"};
  const KeyOptions if_set{.written = Written::unless_default};
  return {
      "measurement",
      Key("kind", &M::kind, takes::choice<MeasurementKind>(), "This says what was measured.", {.required = true}),
      Key("source", &M::source, takes::text(), "The samples came from this file or command."),
      Key("date", &M::date, takes::text(), "The samples were taken at this time."),
      Key("hosts", &M::hosts, texts, "These hosts took part."),
      Key("gpus", &M::gpus, texts, "These kinds of GPU took part."),
      Key("device", &M::device, takes::integer(0, limits::gpus_per_node), "This is the GPU's index on its host.",
          {.by_default = "none"}),
      written_only_for(MeasurementKind::gemm,
                       Key("precision", &M::precision, takes::choice<Precision>(), "The GEMMs ran in this precision.")),
      of_collective(Key("op", &M::op, takes::choice<CollectiveOp>(), "This collective was timed.", needed)),
      of_collective(Key("ranks", &M::ranks, takes::integer(2, limits::gpus), "It had this many ranks.", needed)),
      of_collective(Key("nodes", &M::nodes, takes::integer(1, limits::gpus), "It ran on this many nodes.",
                        {.by_default = "as few of the scenario's as hold the ranks"})),
      of_collective(
          Key("one_thread", &M::one_thread, takes::boolean(), "One thread launched for several GPUs.", if_set)),
      Key("interconnect", &M::interconnect, takes::choice<Interconnect>(), "This joined a node's GPUs.", of_scenario),
      Key("link_bandwidth", &M::link_bandwidth, rate, "All the NVLinks of a GPU had this rating.", of_scenario),
      Key("pcie_bandwidth", &M::pcie_bandwidth, rate, "The PCIe link of a GPU had this rating.", of_scenario),
      Key("gpus_per_host_link", &M::gpus_per_host_link, in_a_node, "This many GPUs shared a PCIe link to the host.",
          of_scenario),
      Key("peer_to_peer", &M::peer_to_peer, takes::boolean(), "The GPUs could copy to each other.", of_scenario),
      of_collective(Key("network", &M::network, takes::choice<NetworkKind>(), "This joined the nodes.", of_scenario)),
      of_collective(Key("nics", &M::nics, in_a_node, "Each node had this many NICs.", of_scenario)),
      of_collective(Key("nic_bandwidth", &M::nic_bandwidth, rate, "Each NIC had this rating.", of_scenario)),
      of_collective(Key("nic_bandwidth_assumed", &M::nic_bandwidth_assumed, takes::boolean(),
                        "That rating is a guess from the measured rates.", if_set)),
      Key("samples", &M::samples, takes::list_of(takes::object(sample_keys())), "These are the raw readings.",
          {.required = true})};
}

const Keys<Measurement>& measurement_keys() {
  static const Keys<Measurement> keys = make_measurement_keys();
  return keys;
}

void check_measurement(const Field& field, const Measurement& measurement) {
  const auto need = [&](const Field& object, std::string_view key, std::string_view what) {
    if (!object.has(key))
      object.fail_at(key, fmt::format("a {} {} needs this; add it", name_of(measurement.kind), what));
  };
  if (measurement.kind == MeasurementKind::collective) {
    need(field, "op", "measurement");
    need(field, "ranks", "measurement");
    if (measurement.nodes.value_or(1) > measurement.ranks)
      field.fail_at("nodes", fmt::format("each node has a rank; write a whole number from 1 to {}", measurement.ranks));
  }
  if (measurement.interconnect.value_or(Interconnect::pcie) != Interconnect::pcie && !measurement.link_bandwidth)
    field.fail_at("link_bandwidth", "a measurement over NVLink needs this; give the rating of all of a GPU's links");
  const std::vector<std::string_view> keys = needed_keys(measurement.kind);
  for (const Field& sample : field["samples"].items()) {
    for (const std::string_view key : keys) need(sample, key, "sample");
  }
}

}  // namespace

Value<Measurement> measurement_value() { return takes::object(measurement_keys(), check_measurement); }

}  // namespace gputwin::inline hardware
