#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "base/random.hpp"
#include "traces/job_traces.hpp"
#include "workloads/jobs/format/job_format.hpp"

namespace gputwin::traces {
namespace {

/// An item is drawn with a chance in proportion to its weight.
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

constexpr double most_weight = 1e9;

using LengthDraw = std::function<double(Random&)>;

/// The lengths are seconds or steps.
struct LengthDistribution {
  std::optional<double> mean;
  std::optional<double> median;
  double sigma = 1;
  std::optional<double> min;
  std::optional<double> max;
};

/// Reads a fixed length or a distribution of lengths.
class LengthReader {
 public:
  LengthReader(std::string_view name, const Value<double>& length)
      : length_(length),
        keys_(name,
              Key("mean", &LengthDistribution::mean, length, "The lengths are exponential with this mean.",
                  {.by_default = "none"}),
              Key("median", &LengthDistribution::median, length, "The lengths are log-normal with this median.",
                  {.by_default = "none"}),
              Key("sigma", &LengthDistribution::sigma, takes::number(0, 5),
                  "The logarithm of a log-normal length has this standard deviation.", {.deferred = true}),
              Key("min", &LengthDistribution::min, length,
                  "No length is shorter. With only min and max, the lengths are log-uniform.",
                  {.by_default = "no bound"}),
              Key("max", &LengthDistribution::max, length, "No length is longer.", {.by_default = "no bound"})) {}

  [[nodiscard]] Schema schema() const { return schemas::any_of({length_.schema, keys_.schema()}); }

  [[nodiscard]] LengthDraw read(const Field& field) const {
    if (!field.is_object()) return [fixed = length_.read(field)](Random& /*random*/) { return fixed; };
    LengthDistribution given;
    keys_.read(field, given);
    if (given.mean && given.median) field.fail(R"(give a "mean" or a "median", not both)");
    const double low = given.min.value_or(0);
    const double high = given.max.value_or(limits::job_seconds);
    if (low > high) field.fail_at("min", R"(this is above "max"; swap them)");
    if (given.mean) {
      return [=, mean = *given.mean](Random& random) { return std::clamp(mean * random.exponential(), low, high); };
    }
    if (const std::optional<double> stated = given.median) {
      keys_.read_deferred("sigma", field, given);
      return [=, median = *stated, sigma = given.sigma](Random& random) {
        return std::clamp(median * std::exp(sigma * random.normal()), low, high);
      };
    }
    if (!given.min || !given.max)
      field.fail_at(given.min ? "max" : "min", R"(this key is required without a "mean" or a "median"; add it)");
    return [=](Random& random) { return low * std::pow(high / low, random.uniform()); };
  }

 private:
  Value<double> length_;
  Keys<LengthDistribution> keys_;
};

const LengthReader& duration_reader() {
  const auto read = [](const Field& field) { return std::min(limits::job_seconds, field.quantity<Seconds>().value()); };
  static const LengthReader reader("drawn_duration", {.read = read, .schema = takes::quantity<Seconds>().schema});
  return reader;
}

const LengthReader& steps_reader() {
  static const LengthReader reader("drawn_steps", takes::number(1, limits::job_seconds));
  return reader;
}

Value<Mix<double>> job_sizes_value() {
  const Value<double> size = takes::number(0, limits::gpus);
  const Value<double> weight = takes::number(0, most_weight);
  const auto read = [size, weight](const Field& field) {
    const auto checked = [](std::optional<double> gpus, const Field& place) {
      if (!gpus || *gpus > limits::gpus || !is_gpu_request(*gpus))
        place.fail(R"(write numbers of GPUs with their weights, like {"1": 70, "8": 30})");
      return *gpus;
    };
    Mix<double> sizes;
    if (field.is_object()) {
      for (const auto& [gpus, given] : field.members())
        sizes.add(weight.read(given), checked(parse_number(gpus), given));
    } else {
      sizes.add(1, checked(size.read(field), field));
    }
    if (sizes.empty()) field.fail("give some size a weight above zero");
    return sizes;
  };
  return {.read = read, .schema = schemas::any_of({size.schema, schemas::map_of(weight.schema)})};
}

struct JobKind {
  double weight = 1;
  JobEntry entry;
  Mix<double> gpus;
  /// It draws seconds, or steps for a job with a training. It is empty where the job gives its own length.
  LengthDraw length;
};

struct JobGenerator {
  int count = 1;
  std::optional<double> arrivals_per_hour;
  std::optional<int> users;
  std::optional<double> time_limit_factor;
  std::optional<std::int64_t> seed;
  /// Every kind starts from this one.
  JobKind common;
  Mix<JobKind> kinds;
};

void read_common_job(const Field& field, JobKind& kind, std::monostate /*context*/) {
  const bool counted_steps = kind.entry.training.has_value();
  read_job(field, kind.entry);
  // Seconds that the generator gives for its other kinds are no count of steps, and steps are no seconds.
  if (kind.entry.training.has_value() != counted_steps) kind.length = nullptr;
}

template <bool in_steps>
void read_length(const Field& field, JobKind& kind, std::monostate /*context*/) {
  if (in_steps != kind.entry.training.has_value())
    field.fail(R"(a job with a "training" has "steps", and any other a "duration")");
  kind.length = (in_steps ? steps_reader() : duration_reader()).read(field);
  kind.entry.has_duration = !in_steps;
}

/// The generator has these keys too, for what its kinds have in common.
std::vector<Key<JobKind>> common_kind_rows() {
  using Row = Key<JobKind>;
  const KeyOptions inherited{.by_default = "what the jobs have otherwise"};
  const Value<Mix<double>> sizes = job_sizes_value();
  return {
      Row("job", job_keys().schema(), "Every job has these keys.", inherited, read_common_job),
      Row("gpus", sizes.schema, "A job has so many GPUs, or one of several sizes that each have a weight.", inherited,
          [sizes](const Field& field, JobKind& kind, auto& /*context*/) { kind.gpus = sizes.read(field); }),
      Row("duration", duration_reader().schema(), "A job runs for this long, or for a time from this distribution.",
          inherited, read_length<false>),
      Row("steps", steps_reader().schema(),
          "A job with a training has so many steps, or a number from this distribution.", inherited,
          read_length<true>)};
}

const Keys<JobKind>& job_kind_keys() {
  static const Keys<JobKind> keys("job_kind", [] {
    std::vector<Key<JobKind>> rows = common_kind_rows();
    rows.emplace_back("weight", &JobKind::weight, takes::number(0, most_weight),
                      "The kind's share of the jobs is in proportion to this.");
    return rows;
  }());
  return keys;
}

void read_kinds(const Field& field, JobGenerator& generator, const std::monostate& /*context*/) {
  for (const Field& item : field.items()) {
    JobKind kind = generator.common;
    job_kind_keys().read(item, kind);
    generator.kinds.add(kind.weight, kind);
  }
  if (generator.kinds.empty()) field.fail("give some kind a weight above zero");
}

const Keys<JobGenerator>& generator_keys() {
  using Row = Key<JobGenerator>;
  static const Keys<JobGenerator> keys("job_generator", [] {
    std::vector<Row> rows{Row("count", &JobGenerator::count, takes::integer(1, limits::jobs), "So many jobs are drawn.",
                              {.required = true}),
                          Row("arrivals_per_hour", &JobGenerator::arrivals_per_hour, takes::number(1e-3, 1e9),
                              "The jobs arrive at this mean rate.", {.by_default = "that all arrive at once"}),
                          Row("users", &JobGenerator::users, takes::integer(1, 100'000),
                              "The jobs are dealt out among so many users.", {.by_default = "none"}),
                          Row("time_limit_factor", &JobGenerator::time_limit_factor, takes::number(1, 1e3),
                              "Each time limit is 1 to so many times the duration.", {.by_default = "no limit"}),
                          Row("seed", &JobGenerator::seed, takes::large_integer(0, std::int64_t{1} << 53),
                              "The jobs are drawn from this seed.", {.by_default = "the scenario's"})};
    for (const Key<JobKind>& row : common_kind_rows()) rows.push_back(within(&JobGenerator::common, row));
    rows.emplace_back("kinds", schemas::list_of(job_kind_keys().schema()),
                      "The jobs are a mix of these kinds, whose keys go over those beside this one.",
                      KeyOptions{.by_default = "one kind"}, read_kinds);
    return rows;
  }());
  return keys;
}

/// The order of the draws is part of what a seed means.
JobEntry draw_job(const JobGenerator& generator, int index, Random& random) {
  const JobKind& kind = generator.kinds.draw(random);
  JobEntry entry = kind.entry;
  Job& job = entry.job;
  job.id = (job.id.empty() ? "" : job.id + "-") + std::to_string(index);
  if (!kind.gpus.empty()) job.gpus = kind.gpus.draw(random);
  if (kind.length && entry.training) job.steps = std::max<std::int64_t>(1, std::llround(kind.length(random)));
  if (kind.length && !entry.training) job.duration = Seconds(kind.length(random));
  if (generator.users && job.user.empty()) job.user = fmt::format("user{}", random.below(*generator.users));
  if (generator.time_limit_factor && !entry.training) {
    const double overestimate = 1 + (*generator.time_limit_factor - 1) * random.uniform();
    job.time_limit = std::min(Seconds(limits::job_seconds), job.duration * overestimate);
  }
  return entry;
}

}  // namespace

JobEntries generate_jobs(const Field& field, std::uint64_t seed) {
  JobGenerator generator;
  generator_keys().read(field, generator);
  if (generator.kinds.empty()) generator.kinds.add(1, generator.common);
  for (const JobKind& kind : generator.kinds.items()) {
    if (std::int64_t{generator.count} * kind.entry.replicas <= limits::jobs) continue;
    field.fail_at("count", fmt::format(R"(with its "replicas" this may pass {} jobs; lower one)", limits::jobs));
  }
  const Seconds mean_gap = generator.arrivals_per_hour ? hours(1) / *generator.arrivals_per_hour : Seconds();
  Random random(generator.seed ? static_cast<std::uint64_t>(*generator.seed) : seed, Chance::jobs);
  JobEntries jobs;
  jobs.entries.reserve(generator.count);
  Seconds now;
  for (int index = 0; index < generator.count; ++index) {
    jobs.entries.push_back(draw_job(generator, index, random));
    jobs.entries.back().job.submit = now;
    now += mean_gap * random.exponential();
  }
  return jobs;
}

Schema generator_schema() { return generator_keys().schema(); }

}  // namespace gputwin::traces
