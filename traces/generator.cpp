// Seeded jobs: Poisson arrivals, and a mix of kinds, each with its sizes and lengths.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/random.hpp"
#include "traces/readers.hpp"

namespace gputwin::traces {
namespace {

template <class T>
class Mix {
 public:
  void add(double weight, T item) {
    bounds_.push_back((bounds_.empty() ? 0 : bounds_.back()) + weight);
    items_.push_back(std::move(item));
  }
  [[nodiscard]] bool empty() const { return bounds_.empty() || bounds_.back() == 0; }
  [[nodiscard]] const std::vector<T>& items() const { return items_; }
  const T& draw(Random& random) const {
    return items_[std::ranges::upper_bound(bounds_, random.uniform() * bounds_.back()) - bounds_.begin()];
  }

 private:
  std::vector<double> bounds_;
  std::vector<T> items_;
};

using Draw = std::function<double(Random&)>;

struct Kind {
  JobEntry entry;
  Mix<double> gpus;
  /// Seconds, or steps for a job with a model. Empty where the job gives its own.
  Draw length;
};

Draw read_length(const Field& field, bool in_steps) {
  const double most = limits::job_seconds;
  const auto value = [&](const Field& item) {
    return in_steps ? item.number(1, most) : std::min(most, item.quantity<Seconds>().value());
  };
  if (!field.is_object()) return [fixed = value(field)](Random& /*random*/) { return fixed; };
  field.allow({"mean", "median", "sigma", "min", "max"});
  if (field.has("mean") && field.has("median")) field.fail(R"(give a "mean" or a "median", not both)");
  const bool bounded = !field.has("mean") && !field.has("median");
  const double low = bounded || field.has("min") ? value(field["min"]) : 0;
  const double high = bounded || field.has("max") ? value(field["max"]) : most;
  if (low > high) field.fail_at("min", R"(this is above "max"; swap them)");
  if (bounded) return [=](Random& random) { return low * std::pow(high / low, random.uniform()); };
  if (const auto given = field.find("mean")) {
    return [=, mean = value(*given)](Random& random) { return std::clamp(mean * random.exponential(), low, high); };
  }
  const double sigma = field.has("sigma") ? field["sigma"].number(0, 5) : 1;
  return [=, median = value(field["median"])](Random& random) {
    return std::clamp(median * std::exp(sigma * random.normal()), low, high);
  };
}

Mix<double> read_sizes(const Field& field) {
  Mix<double> sizes;
  const auto add = [&](std::optional<double> gpus, double weight, const Field& place) {
    if (!gpus || *gpus < 0 || *gpus > limits::gpus || (*gpus > 1 && *gpus != std::floor(*gpus)) ||
        (*gpus > 0 && *gpus < 0.001)) {
      place.fail(R"(write numbers of GPUs with their weights, like {"1": 70, "8": 30})");
    }
    sizes.add(weight, *gpus);
  };
  if (!field.is_object()) {
    add(field.number(0, limits::gpus), 1, field);
    return sizes;
  }
  for (const auto& [gpus, weight] : field.members()) add(parse_number(gpus), weight.number(0, 1e9), weight);
  if (sizes.empty()) field.fail("give some size a weight above zero");
  return sizes;
}

/// A kind starts from the keys of the recipe itself.
Kind read_kind(const Field& field, Kind kind) {
  if (const auto job = field.find("job")) read_job(*job, kind.entry);
  if (const auto gpus = field.find("gpus")) kind.gpus = read_sizes(*gpus);
  const bool in_steps = kind.entry.training.has_value();
  if (field.has(in_steps ? "duration" : "steps")) {
    field.fail_at(in_steps ? "duration" : "steps",
                  R"(a job with a "training" has "steps", and any other a "duration")");
  }
  // Seconds that the recipe gives for its other kinds are no count of steps.
  if (in_steps && kind.entry.has_duration) kind.length = nullptr;
  if (const auto length = field.find(in_steps ? "steps" : "duration")) {
    kind.length = read_length(*length, in_steps);
    kind.entry.has_duration = !in_steps;
  }
  return kind;
}

Mix<Kind> read_kinds(const Field& field) {
  const Kind common = read_kind(field, {});
  Mix<Kind> kinds;
  const auto listed = field.find("kinds");
  if (!listed) {
    kinds.add(1, common);
    return kinds;
  }
  for (const Field& item : listed->items()) {
    item.allow({"weight", "gpus", "duration", "steps", "job"});
    kinds.add(item.has("weight") ? item["weight"].number(0, 1e9) : 1, read_kind(item, common));
  }
  if (kinds.empty()) listed->fail("give some kind a weight above zero");
  return kinds;
}

}  // namespace

JobEntries generate_jobs(const Field& field, std::uint64_t seed) {
  field.allow({"count", "arrivals_per_hour", "gpus", "duration", "steps", "job", "kinds", "users", "time_limit_factor",
               "seed"});
  const int count = field["count"].integer(1, limits::jobs);
  const auto rate = field.find("arrivals_per_hour");
  const Seconds gap = rate ? hours(1) / rate->number(1e-3, 1e9) : Seconds();
  int users = 0;
  field.read("users", users, 1, 100'000);
  const auto factor = field.find("time_limit_factor");
  const double most_overestimate = factor ? factor->number(1, 1e3) : 0;
  const Mix<Kind> kinds = read_kinds(field);
  for (const Kind& kind : kinds.items()) {
    if (std::int64_t{count} * kind.entry.replicas <= limits::jobs) continue;
    field.fail_at("count", fmt::format(R"(with its "replicas" this may pass {} jobs; lower one)", limits::jobs));
  }
  Random random(field.has("seed") ? field["seed"].large_integer(0, std::int64_t{1} << 53) : seed, Chance::jobs);
  JobEntries trace;
  trace.entries.reserve(count);
  Seconds now;
  for (int index = 0; index < count; ++index, now += gap * random.exponential()) {
    const Kind& kind = kinds.draw(random);
    JobEntry& entry = trace.entries.emplace_back(kind.entry);
    Job& job = entry.job;
    job.id = (job.id.empty() ? "" : job.id + "-") + std::to_string(index);
    job.submit = now;
    if (!kind.gpus.empty()) job.gpus = kind.gpus.draw(random);
    if (kind.length && entry.training) job.steps = std::max<std::int64_t>(1, std::llround(kind.length(random)));
    if (kind.length && !entry.training) job.duration = Seconds(kind.length(random));
    if (users > 0 && job.user.empty()) job.user = fmt::format("user{}", random.below(users));
    if (most_overestimate > 0 && !entry.training) {
      job.time_limit =
          std::min(Seconds(limits::job_seconds), job.duration * (1 + (most_overestimate - 1) * random.uniform()));
    }
  }
  return trace;
}

}  // namespace gputwin::traces
