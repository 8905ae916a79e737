#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <functional>

#include "base/transformed.hpp"
#include "calibrate/import/nccl_log.hpp"

namespace gputwin::calibrate {
namespace {

using enum CollectiveOp;
using Ops = std::vector<CollectiveOp>;

std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) == 0; });
  return letters;
}

/// Longer names come first, so that "allreduce" is not also read as "reduce".
constexpr auto op_spellings =
    std::to_array<std::pair<std::string_view, CollectiveOp>>({{"reducescatter", reduce_scatter},
                                                              {"allreduce", all_reduce},
                                                              {"allgather", all_gather},
                                                              {"alltoall", all_to_all},
                                                              {"all2all", all_to_all},
                                                              {"broadcast", broadcast},
                                                              {"bcast", broadcast},
                                                              {"sendrecv", send_recv},
                                                              {"reduce", reduce}});

Ops named_in(const std::string& path) {
  std::string letters = letters_of(std::filesystem::path(path).filename().string());
  Ops ops;
  for (const auto& [spelling, op] : op_spellings) {
    const std::size_t at = letters.find(spelling);
    if (at == std::string::npos) continue;
    letters.replace(at, spelling.size(), " ");
    ops.push_back(op);
  }
  return ops;
}

const NcclRun::Row& fastest_row(const NcclRun& run) {
  return *std::ranges::max_element(run.rows, {}, &NcclRun::Row::bus);
}

struct Ratio {
  double value = 0;
  /// The rounding of the columns allows this much error.
  double slack = 0;
};

Ratio bus_ratio(const NcclRun& run) {
  constexpr Bandwidth rounding = gigabytes_per_second(0.0051);
  constexpr Seconds time_rounding = microseconds(0.051);
  const NcclRun::Row& row = fastest_row(run);
  const Bandwidth algorithm = row.bytes / row.time;
  return {row.bus / algorithm, rounding / algorithm + 2 * std::max(5e-5, time_rounding / row.time)};
}

bool fits_columns(CollectiveOp op, const NcclRun& run) {
  const bool shared_out = op == all_gather || op == reduce_scatter || op == all_to_all;
  const bool rooted = op == broadcast || op == reduce;
  if (const auto shares = fastest_row(run).shares; shares && (*shares > 1.5) != shared_out) return false;
  if (rooted != (run.root && *run.root != "-1")) return false;
  const bool reduces = run.reduction && !run.reduction->empty() && *run.reduction != "none";
  // sendrecv prints a reduction that it does not use.
  if (op != send_recv && reduces != (op == all_reduce || op == reduce_scatter || op == reduce)) return false;
  // Old versions give all_gather no such column, and all_to_all a blank one.
  if (op == all_gather && run.reduction == "") return false;
  if (op == all_to_all && !run.reduction) return false;
  const auto [ratio, slack] = bus_ratio(run);
  if (op == send_recv) return std::abs(ratio - 1) <= slack;
  return op != all_reduce || ratio > 1 + slack || run.ranks.empty() || run.ranks.rbegin()->first < 2 || slack > 0.3;
}

/// An all-reduce's bus bandwidth is 2 - 2 / ranks times its rate, so the rounding of the columns blurs large counts.
RankRange ranks_in_row(const NcclRun::Row& row) {
  constexpr double margin = 1.02;
  const auto ranks_at = [&](double sign) {
    const Bandwidth bus = row.bus + row.bus_rounding * (sign * margin);
    const Seconds time = row.time + row.time_rounding * (sign * margin);
    const double ratio = bus / (row.bytes / time);
    return ratio < 2 ? std::min<double>(2 / (2 - ratio), limits::gpus) : limits::gpus;
  };
  const double least = std::max(1.0, std::ceil(ranks_at(-1)));
  if (least >= limits::gpus) return {};
  return {static_cast<int>(least), static_cast<int>(std::floor(ranks_at(1)))};
}

std::string listed(const Ops& ops) {
  return fmt::format("{}", fmt::join(transformed(ops, name_of<CollectiveOp>), " or "));
}

}  // namespace

std::optional<CollectiveOp> collective_of_program(std::string_view program) {
  const auto* const found =
      std::ranges::find(op_spellings, letters_of(program), [](const auto& entry) { return entry.first; });
  return found == op_spellings.end() ? std::nullopt : std::optional(found->second);
}

RunCollective collective_of_run(const NcclRun& run, const ToolOutput& output, const ImportHints& hints) {
  if (const auto op = collective_of_program(run.program)) return {.op = *op};
  Ops possible;
  for (std::size_t op = 0; op < collective_op_names.size(); ++op) {
    if (fits_columns(static_cast<CollectiveOp>(op), run)) possible.push_back(static_cast<CollectiveOp>(op));
  }
  if (possible.size() == 1) return {possible.front(), "from its columns"};
  const auto is_possible = [&](CollectiveOp op) { return possible.empty() || std::ranges::count(possible, op) > 0; };
  Ops named = named_in(output.origin());
  std::erase_if(named, std::not_fn(is_possible));
  if (named.size() == 1) return {named.front(), "from its columns and the file's name"};
  if (hints.collective && is_possible(*hints.collective)) return {*hints.collective, "from --collective"};
  output.fail(run.line, fmt::format("this run does not name its collective, and its columns fit {}; say which with "
                                    "--collective, or in the file's name",
                                    possible.empty() ? "none that is known" : listed(possible)));
}

RankRange ranks_in_table(const NcclRun& run, CollectiveOp op) {
  if (op == all_gather || op == reduce_scatter || op == all_to_all) {
    const double shares = std::round(fastest_row(run).shares.value_or(0));
    if (shares >= 1 && shares <= limits::gpus) return {static_cast<int>(shares), static_cast<int>(shares)};
  }
  if (op != all_reduce) return {};
  RankRange range = ranks_in_row(fastest_row(run));
  if (range.least > range.most) return {};
  for (const NcclRun::Row& row : run.rows) {
    const RankRange own = ranks_in_row(row);
    const RankRange common{std::max(range.least, own.least), std::min(range.most, own.most)};
    if (common.least <= common.most) range = common;
  }
  return range;
}

}  // namespace gputwin::calibrate
