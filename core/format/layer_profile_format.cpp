#include "core/format/layer_profile_format.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/catalogue/catalogue.hpp"
#include "core/io/table.hpp"
#include "core/limits.hpp"

namespace gputwin {
namespace {

constexpr double longest_pass_s = 1e5;

/// Collects rows under their GPUs' proper names.
class Rows {
 public:
  explicit Rows(const Cluster& cluster) : cluster_(cluster) {}

  /// What is wrong with the row, with the mend; empty once it is added.
  std::string add(LayerTiming row) {
    if (std::ranges::find(cluster_.gpu_types, row.gpu, &GpuType::name) == cluster_.gpu_types.end()) {
      const GpuType* gpu = catalogue::find_gpu(row.gpu);
      if (gpu == nullptr) return "unknown GPU; " + catalogue::suggest_gpu(row.gpu);
      row.gpu = catalogue::family_named(row.gpu).empty() ? gpu->name : gpu->family;
    }
    if (!seen_.emplace(row.gpu, row.tp, row.micro_batch, row.part).second) {
      return "an earlier row has the same gpu, tp, micro_batch and part; keep one";
    }
    rows_.push_back(std::move(row));
    return "";
  }

  std::vector<LayerTiming> take() { return std::move(rows_); }

 private:
  const Cluster& cluster_;
  std::set<std::tuple<std::string, int, int, LayerPart>> seen_;
  std::vector<LayerTiming> rows_;
};

void read_table(const Table& table, Rows& rows) {
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string problem =
        rows.add({std::string(table.text(row, "gpu")), table.integer(row, "tp", 1, limits::gpus),
                  table.integer(row, "micro_batch", 1, limits::batch),
                  static_cast<LayerPart>(table.position_in(row, "part", layer_part_names)),
                  Seconds(table.number(row, "forward_s", 0, longest_pass_s, "s")),
                  Seconds(table.number(row, "backward_s", 0, longest_pass_s, "s"))});
    if (!problem.empty()) table.fail(row, "gpu", problem);
  }
}

}  // namespace

std::vector<LayerTiming> read_layer_profile(const Field& field, const Cluster& cluster) {
  const std::initializer_list<std::string_view> columns = {"gpu",  "tp",        "micro_batch",
                                                           "part", "forward_s", "backward_s"};
  Rows rows(cluster);
  if (field.is_text()) {
    const Table table = Table::of_file(field.path(), columns);
    if (table.rows() == 0) field.fail("the file has only a header; add rows, or remove this key");
    read_table(table, rows);
    return rows.take();
  }
  for (const Field& row : field.items()) {
    row.allow(columns);
    const std::string problem =
        rows.add({row["gpu"].text(), row["tp"].integer(1, limits::gpus), row["micro_batch"].integer(1, limits::batch),
                  row["part"].choice<LayerPart>(), Seconds(row["forward_s"].number(0, longest_pass_s)),
                  Seconds(row["backward_s"].number(0, longest_pass_s))});
    if (!problem.empty()) row.fail_at("gpu", problem);
  }
  return rows.take();
}

Json write_layer_profile(const std::vector<LayerTiming>& rows) {
  Json json = Json::array();
  for (const LayerTiming& row : rows) {
    json.push(Json::object({{"gpu", row.gpu},
                            {"tp", row.tp},
                            {"micro_batch", row.micro_batch},
                            {"part", name_of(row.part)},
                            {"forward_s", row.forward.value()},
                            {"backward_s", row.backward.value()}}));
  }
  return json;
}

}  // namespace gputwin
