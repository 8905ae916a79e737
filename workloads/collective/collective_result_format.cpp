#include <fmt/format.h>

#include "base/io/quantity_text.hpp"
#include "base/io/text_table.hpp"
#include "workloads/collective/collective_format.hpp"

namespace gputwin::inline workloads {
namespace {

Json write_point(const CollectivePoint& point, const Confidence& confidence) {
  Json json =
      Json::object({{"bytes", static_cast<std::int64_t>(point.bytes.value())},
                    {"time_s", point.time.value()},
                    {"time_range_s", point.measured ? point.measured->range_json() : confidence.range_json(point.time)},
                    {"bus_bytes_per_s", point.bus_bandwidth.value()}});
  if (point.measured) return json.set("measured", point.measured->json());
  return json.set("algorithm", name_of(point.algorithm)).set("protocol", name_of(point.protocol));
}

std::string measured_points_text(const CollectiveResult& result, std::size_t repeats) {
  std::string text =
      fmt::format("{} among {} ranks, checked; the median of {} repeats\n\n{:>10}  {:>10}  {:>7}  {:>13}\n",
                  name_of(result.op), result.gpus, repeats, "Size", "Time", "Spread", "Bus bandwidth");
  for (const CollectivePoint& point : result.points) {
    text += fmt::format("{:>10}  {:>10}  {:>6.1f}%  {:>13}\n", to_text(point.bytes), to_text(point.time),
                        point.measured ? 100 * point.measured->spread() : 0, to_text(point.bus_bandwidth));
  }
  return text;
}

}  // namespace

void add_figures(Json& json, const CollectiveResult& result, const Confidence& confidence) {
  Json points = Json::array();
  for (const CollectivePoint& point : result.points) points.push(write_point(point, confidence));
  json.set("op", name_of(result.op))
      .set("gpus", result.gpus)
      .set("nodes", result.nodes)
      .set("points", std::move(points));
}

std::string summarize(const CollectiveResult& result, const Confidence& confidence) {
  if (const auto& repeats = result.points.at(0).measured) return measured_points_text(result, repeats->times.size());
  TextTable table("rrrrll");
  table.add({"Size", "Time", "Likely", "Bus bandwidth", "Algorithm", "Protocol"});
  for (const CollectivePoint& point : result.points) {
    table.add({to_text(point.bytes), to_text(point.time), confidence.range_text(point.time),
               to_text(point.bus_bandwidth), std::string(name_of(point.algorithm)),
               std::string(name_of(point.protocol))});
  }
  return table.text();
}

}  // namespace gputwin::inline workloads
