#include <fmt/format.h>

#include <algorithm>

#include "base/io/assumption_format.hpp"
#include "base/io/table.hpp"
#include "base/limits.hpp"
#include "hardware/catalogue/catalogue.hpp"
#include "hardware/format/node_format.hpp"

namespace gputwin::inline hardware {
namespace {

/// Nodes that agree in all of this form one group.
struct NodeKind {
  std::string model;
  int gpus = 0;
  int cpus = 0;
  double memory_mib = 0;

  bool operator==(const NodeKind&) const = default;
};

/// A GPU keeps the name that the list gives it, so that the jobs of the same trace find it.
void name_gpu(const std::string& model, Json& group) {
  if (catalogue::find_gpu(model) != nullptr) {
    group.set("gpu", model);
    return;
  }
  const std::string base = model == "V100M16" ? "V100-SXM2-16GB" : "V100-SXM2-32GB";
  group.set("gpu", Json::object({{"name", model}, {"base", base}}));
  if (model.starts_with("V100M")) return;
  const std::string text = fmt::format(
      R"(the node list's GPU "{}" is not in the catalogue, so it has the figures of a {}; describe it in a node group)",
      printable(model), base);
  write_assumptions(group, {{text, "gpu"}});
}

}  // namespace

void read_node_list(const Field& field, Cluster& cluster) {
  const Table table = Table::of_file(field.path(), {"sn", "cpu_milli", "memory_mib", "gpu", "model"});
  if (table.rows() > limits::gpus) field.fail(fmt::format("a cluster may have {} nodes; list fewer", limits::gpus));
  table.refuse_repeats("sn");
  std::vector<std::pair<NodeKind, int>> kinds;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const NodeKind kind{std::string(table.text(row, "model")), table.integer(row, "gpu", 0, limits::gpus_per_node),
                        table.integer(row, "cpu_milli", 1000, 1'000'000'000) / 1000,
                        table.number(row, "memory_mib", 1, 1e12)};
    if (kind.gpus > 0 && kind.model.empty()) table.fail(row, "model", "name the GPUs of this node");
    auto found = std::ranges::find(kinds, kind, &std::pair<NodeKind, int>::first);
    if (found == kinds.end()) found = kinds.insert(found, {kind, 0});
    ++found->second;
    if (kinds.size() > limits::node_groups) {
      table.fail(row, "sn",
                 fmt::format("a cluster may have {} kinds of node; round their figures", limits::node_groups));
    }
  }
  for (const auto& [kind, count] : kinds) {
    Json group = Json::object({{"name", fmt::format("{}{}", kind.gpus > 0 ? "gpu" : "cpu", cluster.groups.size())},
                               {"count", count},
                               {"gpus", kind.gpus},
                               {"cpus", kind.cpus},
                               {"memory", mebibytes(kind.memory_mib).value()}});
    if (kind.gpus > 0) name_gpu(kind.model, group);
    read_node_group({group, field.path().string()}, cluster);
  }
}

}  // namespace gputwin::inline hardware
