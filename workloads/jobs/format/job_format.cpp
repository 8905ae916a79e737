#include "workloads/jobs/format/job_format.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/io/keys.hpp"
#include "base/limits.hpp"
#include "workloads/jobs/job_model.hpp"
#include "workloads/training/format/training_format.hpp"

namespace gputwin::inline workloads {
namespace {

struct JobCell {
  const Table& table;
  std::size_t row;
  std::string_view column;

  [[nodiscard]] std::string_view text() const { return table.text(row, column); }
  [[noreturn]] void fail(std::string_view problem_and_fix) const { table.fail(row, column, problem_and_fix); }
};

/// What a key of a job takes, in JSON and in a table. A value that does not fit in a cell has no `read_cell`.
template <class T>
struct JobValue {
  Value<T> json;
  std::function<T(const JobCell&)> read_cell;
};

/// `problem_with` gives no text for a good value.
template <class T>
JobValue<T> checked(JobValue<T> value, std::string_view (*problem_with)(T)) {
  const auto with_check = [problem_with](auto read) {
    return [problem_with, read](const auto& place) {
      const T given = read(place);
      if (const std::string_view problem = problem_with(given); !problem.empty()) place.fail(problem);
      return given;
    };
  };
  value.json.read = with_check(value.json.read);
  value.read_cell = with_check(value.read_cell);
  return value;
}

JobValue<double> job_number(double least, double most) {
  return {takes::number(least, most),
          [=](const JobCell& cell) { return cell.table.number(cell.row, cell.column, least, most); }};
}

JobValue<int> job_count(int most) {
  return {takes::integer(1, most),
          [=](const JobCell& cell) { return cell.table.integer(cell.row, cell.column, 1, most); }};
}

JobValue<std::int64_t> job_steps() {
  static constexpr double most = 1e15;
  return {takes::large_integer(1, static_cast<std::int64_t>(most)), [](const JobCell& cell) {
            const double steps = cell.table.number(cell.row, cell.column, 1, most);
            if (steps != std::floor(steps)) cell.fail("write a whole number");
            return static_cast<std::int64_t>(steps);
          }};
}

JobValue<bool> job_flag() {
  static constexpr auto words = std::to_array<std::string_view>({"false", "true", "no", "yes", "0", "1"});
  return {takes::boolean(),
          [](const JobCell& cell) { return cell.table.position_in(cell.row, cell.column, words) % 2 == 1; }};
}

template <class Q>
Q quantity_in(const JobCell& cell) {
  return cell.table.quantity<Q>(cell.row, cell.column);
}

Seconds date_or_time_in(const JobCell& cell) {
  if (const auto date = cell.table.date(cell.row, cell.column)) return *date;
  if (std::ranges::count_if(cell.text(), [](char mark) { return mark == '/' || mark == '-'; }) > 1)
    cell.fail("this is no date of the calendar; write it like 2024-05-16 09:30:00");
  return quantity_in<Seconds>(cell);
}

/// A time is written as a bare number, which keeps a long list of jobs short.
JobValue<Seconds> job_time(Seconds (*read_cell)(const JobCell&) = quantity_in<Seconds>) {
  static constexpr Seconds longest(limits::job_seconds);
  const Value<Seconds> json{&Field::quantity_or_zero<Seconds>, [](Seconds time) { return Json(time.value()); },
                            takes::quantity_or_zero(longest).schema};
  return checked<Seconds>({json, read_cell}, [](Seconds time) -> std::string_view {
    return time > longest ? "this is over 300 years; check the number and its unit" : "";
  });
}

JobValue<double> job_gpus() {
  return checked<double>(job_number(0, limits::gpus), [](double gpus) -> std::string_view {
    return is_gpu_request(gpus) ? "" : "write a whole number, or a share of one GPU from 0.001 on, such as 0.5";
  });
}

/// One text may hold several names, between bars.
JobValue<std::vector<std::string>> job_names() {
  Value<std::vector<std::string>> json = takes::one_or_many(takes::text());
  json.read = [](const Field& field) {
    std::vector<std::string> names;
    for (const Field& item : field.one_or_many())
      std::ranges::move(split_names(item.text(), '|'), std::back_inserter(names));
    return names;
  };
  return {json, [](const JobCell& cell) { return split_names(cell.text(), '|'); }};
}

/// The speeds keep the order in which they were given.
JobValue<JobSpeedList> job_speed_list() {
  const Value<double> speed = takes::number(0, most_job_speed);
  const auto read = [speed](const Field& field) {
    JobSpeedList speeds;
    for (const auto& [name, given] : field.members()) speeds.emplace_back(name, speed.read(given));
    return speeds;
  };
  const auto write = [](const JobSpeedList& speeds) {
    Json json = Json::object();
    for (const auto& [name, figure] : speeds) json.set(name, figure);
    return json;
  };
  return {{read, write, schemas::map_of(speed.schema)}};
}

/// An object may hold both kinds of phase, which then follow each other as they are written.
JobValue<std::vector<JobPhase>> job_phases() {
  static constexpr QuantityRange<Seconds> range{.least = JobPhase::shortest, .most = Seconds(limits::job_seconds)};
  const Schema length = takes::quantity(range).schema;
  using Row = Key<JobPhase>;
  static const Keys<JobPhase> keys(
      "job_phase", Row("cpu", length, "The job works without its GPUs for this long.", {.by_default = "none"}),
      Row("gpu", length, "The job works on its GPUs for this long.", {.by_default = "none"}));
  const auto read = [](const Field& field) {
    std::vector<JobPhase> phases;
    for (const Field& item : field.one_or_many()) {
      item.allow(keys.names());
      for (const auto& [key, given] : item.members()) {
        const auto time = given.quantity<Seconds>();
        if (time < range.least || time > range.most) given.fail("a phase lasts from 1ms to 300 years");
        phases.push_back({.on_gpu = key == "gpu", .length = time});
      }
    }
    if (std::ranges::none_of(phases, &JobPhase::on_gpu))
      field.fail(R"(list the phases, like [{"cpu": "30s"}, {"gpu": "10s"}])");
    return phases;
  };
  const auto write = [](const std::vector<JobPhase>& phases) {
    Json json = Json::array();
    for (const JobPhase& phase : phases)
      json.push(Json::object({{phase.on_gpu ? "gpu" : "cpu", phase.length.value()}}));
    return json;
  };
  return {{read, write, schemas::one_or_many(keys.schema())}};
}

/// A row of the job's table. Unlike a `Key` it also reads a cell, and it leaves a default out without writing it first,
/// as there may be millions of jobs.
struct JobKey {
  KeyFacts facts;
  std::function<void(const Field&, JobEntry&)> read;
  std::function<void(const JobCell&, JobEntry&)> read_cell;
  std::function<bool(const Job&)> is_written;
  std::function<Json(const Job&, const Cluster&)> write;
};

/// `member` points to a member of `Job`, or is a function that finds one.
template <class Member, class T>
JobKey job_key(std::string_view name, Member member, const JobValue<T>& value, std::string_view meaning,
               std::string_view by_default = "") {
  static const Job blank;
  const auto write = [member, write_value = value.json.write](const Job& job) {
    const auto& held = std::invoke(member, job);
    if constexpr (std::is_same_v<decltype(held), const std::optional<T>&>) {
      return held ? write_value(*held) : Json();
    } else {
      return write_value(held);
    }
  };
  JobKey key{.facts = {name, value.json.schema, meaning, {.by_default = by_default}, [write] { return write(blank); }}};
  key.read = [member, read = value.json.read](const Field& field, JobEntry& entry) {
    std::invoke(member, entry.job) = read(field);
  };
  if (value.read_cell) {
    key.read_cell = [member, read = value.read_cell](const JobCell& cell, JobEntry& entry) {
      std::invoke(member, entry.job) = read(cell);
    };
  }
  key.is_written = [member](const Job& job) { return std::invoke(member, job) != std::invoke(member, blank); };
  key.write = [write](const Job& job, const Cluster& /*cluster*/) { return write(job); };
  return key;
}

template <class T>
auto in_traffic(T HostTraffic::* member) {
  return [member](auto& job) -> auto& { return job.traffic.*member; };
}

JobKey written_for(bool (*applies)(const Job&), JobKey key) {
  key.is_written = applies;
  return key;
}

JobKey always_written(JobKey key) {
  return written_for([](const Job& /*job*/) { return true; }, std::move(key));
}

/// The object is read later, when the job's GPUs are settled.
JobKey job_training_key() {
  const auto read = [](const Field& field, JobEntry& entry) {
    entry.training = field.is_text() ? Field::of_file(field.path()) : field;
  };
  const auto write = [](const Job& job, const Cluster& cluster) {
    Json json = write_training(job.model->forms.front().training, cluster);
    json.set_path("plan.dp", {});
    return json;
  };
  return {.facts = {"training",
                    schemas::any_of({takes::text().schema, training_schema()}),
                    "A training, or the path of one, takes the place of a duration and is timed by simulation.",
                    {.by_default = "none"}},
          .read = read,
          .is_written = [](const Job& job) { return job.model != nullptr; },
          .write = write};
}

/// Each copy is written as a job of its own.
JobKey job_replicas_key() {
  const JobValue<int> count = job_count(limits::jobs);
  return {.facts = {"replicas",
                    count.json.schema,
                    "There are so many copies, whose ids end in -0, -1 and so on.",
                    {.by_default = "1"}},
          .read = [count](const Field& field, JobEntry& entry) { entry.replicas = count.json.read(field); },
          .read_cell = [count](const JobCell& cell, JobEntry& entry) { entry.replicas = count.read_cell(cell); },
          .is_written = [](const Job& /*job*/) { return false; }};
}

std::vector<JobKey> make_job_keys() {
  const JobValue<std::string> label{takes::label(), [](const JobCell& cell) { return std::string(cell.text()); }};
  const JobValue<Bytes> size{takes::quantity_or_zero<Bytes>(), quantity_in<Bytes>};
  std::vector<JobKey> keys;
  for (const JobLabel& each : job_labels())
    keys.push_back(job_key(each.key, each.member, label, each.meaning, each.by_default));
  keys.insert(
      keys.end(),
      {job_key("command", &Job::command, label, "This runs on hardware, and a simulation ignores it.", "none"),
       always_written(job_key("submit", &Job::submit, job_time(date_or_time_in), "The job arrives at this time.")),
       always_written(job_key("gpus", &Job::gpus, job_gpus(),
                              "The job needs so many GPUs together, or from 0.001 to 0.999 a share of one.")),
       job_training_key(),
       written_for(
           [](const Job& job) { return !job.model; },
           job_key("duration", &Job::duration, job_time(),
                   "The job runs for this long at speed 1, or on the GPU in recorded_on.", "the sum of its phases")),
       job_key("steps", &Job::steps, job_steps(), "The job's work consists of so many mini-batches.",
               "that of its training"),
       job_key("speed", &Job::speed, job_speed_list(),
               "The job has these speeds by GPU name, family or MIG profile, and cannot run where it has none.",
               "1 everywhere"),
       job_key("time_limit", &Job::time_limit, job_time(), "Backfill goes by this estimate of the job's length.",
               "no limit, as is 0"),
       job_key("recorded_wait", &Job::recorded_wait, job_time(), "The job waited this long on the real cluster.",
               "none"),
       job_key("recorded_on", &Job::recorded_on, job_names(),
               "The duration was recorded on these GPUs or MIG profiles.", "a GPU of speed 1"),
       job_key("recorded_nodes", &Job::recorded_nodes, job_count(limits::gpus),
               "The job had so many nodes on the real cluster.", "none"),
       job_key("checkpoint", &Job::checkpoint, JobValue<Checkpoint>{job_checkpoint()},
               "The job saves its state as this says.", "the scheduler's"),
       job_key("priority", &Job::priority, job_number(-1e12, 1e12), "This adds to the job's priority in the queue."),
       job_key("weight", &Job::weight, job_number(1e-3, 1e3), "This weighs the job's share under gavel-fair."),
       job_key("gpu_busy", &Job::gpu_busy, job_number(Job::least_gpu_busy, 1),
               "Kernels run in this part of the job's time."),
       job_key("cpus", &Job::cpus, job_number(0, 1e9), "The whole job holds so many CPUs."),
       job_key("memory", &Job::memory, size, "The whole job holds so much host memory."),
       job_key("nodes", &Job::nodes, job_count(limits::gpus), "The job runs on exactly so many nodes.", "any number"),
       job_key("gpu_type", &Job::gpu_types, job_names(), "The job accepts these types of GPU.", "any type"),
       job_key("gpu_memory", &Job::gpu_memory, size, "Each of the job's GPUs has at least so much memory."),
       job_key("max_gpus", &Job::max_gpus, job_count(limits::gpus),
               "Under sia a job with a training may grow to so many GPUs.", "its own GPUs"),
       job_key("max_batch", &Job::max_batch, job_count(limits::batch), "The batch may grow with the GPUs up to this.",
               "its own batch"),
       job_key("noise_scale", &Job::noise_scale, job_number(1e-3, 1e12),
               "This gradient noise scale says what a step at a larger batch is worth.", "none"),
       job_key("resource", &Job::resources, job_names(), "The job asks for this resource, as Kubernetes names it.",
               "none"),
       job_key("copy_bytes", in_traffic(&HostTraffic::copied), size, "The job copies so much to each GPU in all."),
       job_key("gpu_calls", in_traffic(&HostTraffic::calls), job_number(0, 1e15),
               "The job waits for so many calls, each a round trip to a remote GPU."),
       job_key("pageable", in_traffic(&HostTraffic::pageable), job_flag(), "The job copies from pageable memory."),
       job_key("interactive", &Job::interactive, job_flag(),
               "Under gang the job starts at once, even on a full cluster."),
       job_key("phases", &Job::phases, job_phases(), "These phases repeat until the job's duration is done.",
               "one phase on GPUs"),
       job_replicas_key()});
  return keys;
}

const std::vector<JobKey>& job_keys() {
  static const std::vector<JobKey> keys = make_job_keys();
  return keys;
}

/// A rule's duration replaces a training or a record, and is at speed 1 unless the rule says otherwise.
template <class Place>
void take_duration(const Place& duration, bool beside_training, JobEntry& entry) {
  if (beside_training) duration.fail(R"(a job has a "duration" or a "training"; keep one)");
  entry.has_duration = true;
  entry.training.reset();
  entry.recorded = false;
  entry.job.recorded_on.clear();
}

/// As in Slurm, a limit of zero is no limit.
void drop_zero_limit(Job& job) {
  if (job.time_limit == Seconds()) job.time_limit.reset();
}

}  // namespace

std::span<const JobLabel> job_labels() {
  static constexpr auto labels = std::to_array<JobLabel>(
      {{"id", &Job::id, "No other job may have this name.", "its position from 0"},
       {"class", &Job::job_class, "The job is of this class in the cluster's variability.", "the first class"},
       {"user", &Job::user, "The job counts as this user's, for fair share and in the result.", "none"},
       {"account", &Job::account, "The job counts as this account's, for fair share and in the result.", "none"},
       {"partition", &Job::partition, "The job runs on the nodes of these partitions, joined by commas.", "any"}});
  return labels;
}

std::span<const std::string_view> job_key_names() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    std::ranges::transform(job_keys(), std::back_inserter(all), [](const JobKey& key) { return key.facts.name; });
    return all;
  }();
  return names;
}

void read_job(const Field& field, JobEntry& entry) {
  field.allow(job_key_names());
  if (const auto duration = field.find("duration")) take_duration(*duration, field.has("training"), entry);
  for (const JobKey& key : job_keys()) {
    if (const auto value = field.find(key.facts.name)) key.read(*value, entry);
  }
  drop_zero_limit(entry.job);
  std::erase_if(entry.guesses, [&](const JobGuess& guess) { return field.has(guess->key); });
}

void read_job(const Table& table, std::size_t row, JobEntry& entry) {
  if (const JobCell duration{table, row, "duration"}; !duration.text().empty())
    take_duration(duration, !table.text(row, "training").empty(), entry);
  for (const JobKey& key : job_keys()) {
    const JobCell cell{table, row, key.facts.name};
    if (key.read_cell && !cell.text().empty()) key.read_cell(cell, entry);
  }
  drop_zero_limit(entry.job);
}

JobEntries read_job_objects(const Field& list) {
  JobEntries jobs;
  for (const Field& item : list.items()) read_job(item, jobs.entries.emplace_back());
  return jobs;
}

Json write_job(const Job& job, const Cluster& cluster) {
  Json json = Json::object();
  for (const JobKey& key : job_keys()) {
    if (key.is_written(job)) json.set(key.facts.name, key.write(job, cluster));
  }
  return json;
}

Schema job_schema() {
  return schemas::named("job", [](Definitions& definitions) {
    std::vector<const KeyFacts*> facts;
    std::ranges::transform(job_keys(), std::back_inserter(facts), [](const JobKey& key) { return &key.facts; });
    return object_schema(facts, definitions);
  });
}

Value<std::vector<SkippedRows>> skipped_rows_value() {
  static const Keys<SkippedRows> keys(
      "skipped_rows",
      Key("reason", &SkippedRows::reason, takes::text(), "This says why the rows are no jobs.", {.required = true}),
      Key("count", &SkippedRows::count, takes::large_integer(1, std::int64_t{1} << 40), "So many rows were skipped.",
          {.required = true}),
      Key("first", &SkippedRows::first, takes::text(), "The first of them is at this place.", {.required = true}));
  return takes::list_of(takes::object(keys));
}

}  // namespace gputwin::inline workloads
