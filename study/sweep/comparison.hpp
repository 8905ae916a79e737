#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "study/sweep/sweep.hpp"

namespace gputwin::study {

struct Statistic {
  double mean = 0;
  /// Half the width of the mean's 95% confidence interval, by Student's t; nothing for one value.
  std::optional<double> margin;
};

Statistic statistic_of(std::span<const double> values);

/// The variants that differ only in their seed.
struct ComparisonRow {
  /// By axis of the comparison.
  std::vector<std::string> labels;
  int succeeded = 0;
  int failed = 0;
  std::map<std::string, Statistic> metrics;
  /// The mean of its repeats.
  WorkAsked work;
  /// How it did less work than it might be compared with; empty if it did not.
  std::string not_ranked;
  /// Its time over the best one.
  std::optional<double> to_best;
  std::vector<std::string> assumed;

  /// A step that does not fit never ends, so people are shown only its memory.
  [[nodiscard]] bool shows(const std::string& metric) const;
};

struct Comparison {
  /// Without that of the seeds.
  std::vector<std::string> axes;
  /// Every key that is a number in some result, and those asked for.
  std::vector<std::string> metrics;
  /// Those for the table: the ones asked for, or else the workload's main figures.
  std::vector<std::string> shown;
  std::vector<ComparisonRow> rows;
  std::vector<std::string> warnings;
  /// The time that the rows are ranked by; empty if they are not.
  std::string ranked_by;
  /// The rows' times are of different numbers of tokens or samples, so it is their time for one that is ranked.
  bool ranks_per_item = false;
  /// What the rows assumed, each with the rows that it holds for unless that is all of them.
  std::vector<std::string> assumed;
};

Comparison compare_outcomes(const Matrix& matrix, const std::vector<VariantOutcome>& outcomes);

/// What a result lists under a key such as `assumed`.
std::vector<std::string> sentences_in(const VariantOutcome& outcome, std::string_view key);

/// The number at a dotted path such as `points.0.time_s`. True is 1 and false is 0.
std::optional<double> metric_in(const Field& result, std::string_view path);

}  // namespace gputwin::study
