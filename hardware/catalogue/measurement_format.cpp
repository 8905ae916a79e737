#include "hardware/catalogue/measurement_format.hpp"

#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "hardware/collective.hpp"

namespace gputwin::inline hardware {
namespace {

constexpr double largest_reading = 1e18;

template <std::size_t count>
std::optional<std::array<int, count>> read_numbers(const Field& sample, std::string_view key, int least) {
  const auto field = sample.find(key);
  if (!field) return std::nullopt;
  const auto items = field->items();
  if (items.size() != count) field->fail(fmt::format("list {} whole numbers", count));
  std::array<int, count> numbers{};
  for (std::size_t i = 0; i < count; ++i) numbers.at(i) = items[i].integer(least, limits::dimension);
  return numbers;
}

/// The keys without which a sample of this kind says nothing.
std::vector<std::string_view> needed_keys(MeasurementKind kind) {
  using enum MeasurementKind;
  if (kind == collective || kind == memory || kind == softmax || kind == optimizer) return {"bytes", "time_s"};
  if (kind == gemm) return {"shape", "time_s"};
  if (kind == overlap) return {"time_s", "time_alone_s"};
  if (kind == launch || kind == peer_latency) return {"time_s"};
  return {kind == idle_power || kind == busy_power ? "power_w" : "bytes_per_s"};
}

Sample read_sample(const Field& field, MeasurementKind kind) {
  field.allow(
      {"bytes", "shape", "between", "time_s", "time_alone_s", "bytes_per_s", "power_w", "noise", "flag", "residual"});
  for (const std::string_view key : needed_keys(kind)) {
    if (!field.has(key)) field.fail_at(key, fmt::format("a {} sample needs this; add it", name_of(kind)));
  }
  const auto reading = [&](std::string_view key) {
    return field.has(key) ? field[key].number(1 / largest_reading, largest_reading) : 0;
  };
  Sample sample{.bytes = Bytes(reading("bytes")),
                .shape = read_numbers<3>(field, "shape", 1),
                .between = read_numbers<2>(field, "between", 0),
                .time = Seconds(reading("time_s")),
                .time_alone = Seconds(reading("time_alone_s")),
                .rate = Bandwidth(reading("bytes_per_s")),
                .power = Watts(reading("power_w")),
                .noise = reading("noise")};
  field.read("flag", sample.flag);
  if (const auto residual = field.find("residual")) sample.residual = residual->number(-1, largest_reading);
  return sample;
}

Json write_sample(const Sample& sample) {
  Json json = Json::object();
  const auto reading = [&](std::string_view key, double value) {
    if (value > 0) json.set(key, value);
  };
  if (sample.bytes.positive()) json.set("bytes", static_cast<std::int64_t>(sample.bytes.value()));
  if (sample.shape) json.set("shape", std::vector(sample.shape->begin(), sample.shape->end()));
  if (sample.between) json.set("between", std::vector(sample.between->begin(), sample.between->end()));
  reading("time_s", sample.time.value());
  reading("time_alone_s", sample.time_alone.value());
  reading("bytes_per_s", sample.rate.value());
  reading("power_w", sample.power.value());
  reading("noise", sample.noise);
  if (!sample.flag.empty()) json.set("flag", sample.flag);
  if (sample.residual) json.set("residual", sample.residual);
  return json;
}

std::vector<std::string> read_texts(const Field& field, std::string_view key) {
  std::vector<std::string> texts;
  if (const auto list = field.find(key)) {
    for (const Field& item : list->one_or_many()) texts.push_back(item.text());
  }
  return texts;
}

void read_group(const Field& field, Measurement& measurement) {
  measurement.op = field["op"].choice<CollectiveOp>();
  measurement.ranks = field["ranks"].integer(2, limits::gpus);
  if (const auto nodes = field.find("nodes")) measurement.nodes = nodes->integer(1, measurement.ranks);
  field.read("one_thread", measurement.one_thread);
  if (const auto nics = field.find("nics")) measurement.nics = nics->integer(1, limits::gpus_per_node);
  field.read("nic_bandwidth", measurement.nic_bandwidth);
  field.read("nic_bandwidth_assumed", measurement.nic_bandwidth_assumed);
  if (const auto network = field.find("network")) measurement.network = network->choice<NetworkKind>();
}

void read_node_links(const Field& field, Measurement& measurement) {
  if (const auto kind = field.find("interconnect")) measurement.interconnect = kind->choice<Interconnect>();
  field.read("link_bandwidth", measurement.link_bandwidth);
  if (measurement.interconnect.value_or(Interconnect::pcie) != Interconnect::pcie && !measurement.link_bandwidth)
    field.fail_at("link_bandwidth", "a measurement over NVLink needs this; give the rating of all of a GPU's links");
  field.read("pcie_bandwidth", measurement.pcie_bandwidth);
  if (const auto gpus = field.find("gpus_per_host_link"))
    measurement.gpus_per_host_link = gpus->integer(1, limits::gpus_per_node);
  field.read("peer_to_peer", measurement.peer_to_peer);
}

void write_links(const Measurement& measurement, Json& json) {
  const auto write_rate = [&](std::string_view key, const std::optional<Bandwidth>& rate) {
    if (rate) json.set(key, exact_text(*rate));
  };
  if (measurement.interconnect) json.set("interconnect", name_of(*measurement.interconnect));
  write_rate("link_bandwidth", measurement.link_bandwidth);
  write_rate("pcie_bandwidth", measurement.pcie_bandwidth);
  if (measurement.gpus_per_host_link) json.set("gpus_per_host_link", measurement.gpus_per_host_link);
  if (measurement.peer_to_peer) json.set("peer_to_peer", *measurement.peer_to_peer);
  if (measurement.network) json.set("network", name_of(*measurement.network));
  if (measurement.nics) json.set("nics", measurement.nics);
  write_rate("nic_bandwidth", measurement.nic_bandwidth);
  if (measurement.nic_bandwidth_assumed) json.set("nic_bandwidth_assumed", true);
}

}  // namespace

Measurement read_measurement(const Field& field) {
  field.allow({"kind",
               "source",
               "date",
               "hosts",
               "gpus",
               "device",
               "precision",
               "op",
               "ranks",
               "nodes",
               "one_thread",
               "interconnect",
               "link_bandwidth",
               "pcie_bandwidth",
               "gpus_per_host_link",
               "peer_to_peer",
               "network",
               "nics",
               "nic_bandwidth",
               "nic_bandwidth_assumed",
               "samples"});
  Measurement measurement{.kind = field["kind"].choice<MeasurementKind>(),
                          .hosts = read_texts(field, "hosts"),
                          .gpus = read_texts(field, "gpus")};
  field.read("source", measurement.source);
  field.read("date", measurement.date);
  field.read("precision", measurement.precision);
  if (const auto device = field.find("device")) measurement.device = device->integer(0, limits::gpus_per_node);
  if (measurement.kind == MeasurementKind::collective) read_group(field, measurement);
  read_node_links(field, measurement);
  for (const Field& sample : field["samples"].items()) {
    measurement.samples.push_back(read_sample(sample, measurement.kind));
  }
  return measurement;
}

Json write_measurement(const Measurement& measurement) {
  Json json = Json::object({{"kind", name_of(measurement.kind)},
                            {"source", measurement.source},
                            {"date", measurement.date},
                            {"hosts", measurement.hosts},
                            {"gpus", measurement.gpus}});
  if (measurement.device) json.set("device", measurement.device);
  if (measurement.kind == MeasurementKind::gemm) json.set("precision", name_of(measurement.precision));
  if (measurement.kind == MeasurementKind::collective) {
    json.set("op", name_of(measurement.op)).set("ranks", measurement.ranks);
    if (measurement.nodes) json.set("nodes", measurement.nodes);
    if (measurement.one_thread) json.set("one_thread", true);
  }
  write_links(measurement, json);
  Json samples = Json::array();
  for (const Sample& sample : measurement.samples) samples.push(write_sample(sample));
  return json.set("samples", std::move(samples));
}

}  // namespace gputwin::inline hardware
