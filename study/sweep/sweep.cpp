#include "study/sweep/sweep.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"
#include "base/io/environment.hpp"
#include "base/process/isolation.hpp"
#include "base/transformed.hpp"
#include "formats/output/recognition.hpp"
#include "formats/scenario_format.hpp"
#include "study/sweep/slurm.hpp"
#include "workloads/jobs/job_model.hpp"

namespace gputwin::study {
namespace fs = std::filesystem;
namespace {

constexpr char reused_mark = 'R';
constexpr char prepared_mark = 'P';
constexpr char ended_mark = 'E';
constexpr char fault_mark = 'F';

/// If every variant is invalid, the fault is in the scenario or in a key, and one message serves.
std::vector<Variant> checked_variants(const Matrix& matrix, const SweepSettings& settings) {
  std::vector<Variant> variants = matrix.variants();
  std::string first_error;
  for (const Variant& variant : variants) {
    try {
      settings.resolve(variant.assignments);
      return variants;
    } catch (const InputError& error) {
      if (first_error.empty()) first_error = error.what();
    }
  }
  throw InputError(variants.empty() ? "\"exclude\" leaves no variant; exclude fewer" : first_error);
}

constexpr auto table_names = std::to_array({"summary.csv", "runs.csv", "report.html"});
constexpr std::string_view real_suffix = "_real";

FolderUse use_of(const SweepSettings& settings) {
  FolderUse use{.kind = FolderKind::sweep, .names = {table_names.begin(), table_names.end()}};
  if (settings.slurm) std::ranges::copy(SlurmArray::file_names(), std::back_inserter(use.names));
  return use;
}

/// A row of runs.csv names its variant's folder.
bool has_measured_tables(const fs::path& folder) {
  const std::string rows = opening_of(folder / "runs.csv", std::size_t{1} << 20U);
  for (std::size_t at = rows.find(real_suffix); at != std::string::npos; at = rows.find(real_suffix, at + 1)) {
    const std::size_t start = rows.rfind(',', at) + 1;
    if (holds_data(folder / rows.substr(start, at + real_suffix.size() - start) / "status.json")) return true;
  }
  return false;
}

WorkAsked work_asked(const Training& training) {
  const double length = training.model.transformer() != nullptr ? training.sequence_length : 1;
  return {.size = training.model.parameters(), .batch = static_cast<double>(training.global_batch) * length};
}

WorkAsked work_asked(const JobList& list) {
  WorkAsked work{.size = 0};
  for (const Job& job : list.jobs) {
    if (job.model) {
      const WorkAsked step = work_asked(job.model->forms.front().training);
      // This nominal rate only lets trainings be summed with jobs of a stated duration.
      constexpr double parameter_tokens_per_second = 1e14;
      work.size += static_cast<double>(job.steps) * step.size * step.batch / parameter_tokens_per_second;
    } else {
      // A share of a GPU and no GPU count as one, as the job is the same whether or not it shares.
      work.size += job.duration.value() * std::max(1.0, job.gpus);
    }
  }
  return work;
}

WorkAsked work_asked(const CollectiveBenchmark& benchmark) {
  WorkAsked work{.size = 0};
  // The number of ranks is the cluster's matter, so the operations are weighed at one number.
  for (const Bytes size : benchmark.sizes) work.size += size.value() * bus_factor(benchmark.op, limits::gpus);
  return work;
}

/// A recorded step is re-timed whole on any cluster.
WorkAsked work_asked(const TraceReplay& /*replay*/) { return {}; }

std::string answer_of(char mark, const WorkAsked& work) { return fmt::format("{}{} {}", mark, work.size, work.batch); }

std::string digest_of_program(const fs::path& program) {
  const Descriptor file(open(program.c_str(), O_RDONLY | O_CLOEXEC));
  std::string bytes;
  return file.valid() && file.read_all(bytes) ? digest_of(bytes) : "";
}

}  // namespace

Sweep::Sweep(const Matrix& matrix, SweepSettings settings)
    : matrix_(matrix),
      settings_(std::move(settings)),
      variants_(checked_variants(matrix, settings_)),
      folder_(settings_.folder, use_of(settings_)),
      arguments_{settings_.real ? "real" : "run", "scenario.json", "--json"} {
  if (settings_.real) {
    // Predictions of the same matrix must not replace measurements.
    for (Variant& variant : variants_) variant.folder += real_suffix;
    arguments_.insert(arguments_.end(), {"--out", VariantFolder::run_folder});
    arguments_.insert(arguments_.end(), settings_.real->begin(), settings_.real->end());
  }
  // A prediction changes with the simulator. A measurement is not made again merely because gputwin was rebuilt.
  other_inputs_ = Json(arguments_).compact() + (settings_.real ? "" : digest_of_program(settings_.program));
}

VariantFolder Sweep::folder_of(int variant) const {
  return VariantFolder(settings_.folder / variants_[variant].folder);
}

// Another release of gputwin may spell the same scenario differently, and a measurement may have taken hours.
bool Sweep::is_measured(const VariantFolder& folder, const Scenario& scenario) const {
  if (!settings_.real) return false;
  try {
    return folder.is_done(digest_of(other_inputs_ + read_text_file(folder.scenario_path()))) &&
           write_scenario(as_it_runs(open_scenario(folder.scenario_path()))).compact() ==
               write_scenario(as_it_runs(scenario)).compact();
  } catch (const InputError&) {
    return false;
  }
}

std::string Sweep::advance(int variant) const {
  const VariantFolder folder = folder_of(variant);
  VariantStatus status{.arguments = arguments_, .timeout = settings_.timeout};
  for (std::size_t axis = 0; axis < matrix_.axes.size(); ++axis) {
    status.settings.set(matrix_.axes[axis].name, variants_[variant].labels[axis]);
  }
  try {
    Scenario resolved;
    try {
      resolved = settings_.resolve(variants_[variant].assignments);
    } catch (const InputError& error) {
      // A slip in one value must not cost a result that may have taken hours.
      if (folder.result()) throw;
      folder.refuse(status, error.what());
      return {ended_mark};
    }
    const std::string text = write_scenario(resolved).indented();
    const WorkAsked work = std::visit([](const auto& workload) { return work_asked(workload); }, resolved.workload);
    status.inputs = digest_of(other_inputs_ + text);
    if (folder.is_done(status.inputs) || is_measured(folder, resolved)) return answer_of(reused_mark, work);
    folder.prepare(status, text);
    if (settings_.slurm) return answer_of(prepared_mark, work);
    static_cast<void>(folder.execute(settings_.program));
    return answer_of(ended_mark, work);
  } catch (const std::exception& error) {
    return fault_mark + std::string(error.what());
  }
}

void Sweep::run_on_slurm(const std::vector<int>& prepared) const {
  const auto folders = transformed(prepared, [&](int variant) { return variants_[variant].folder; });
  const SlurmArray array(settings_.folder);
  const std::string job =
      array.submit(folders, settings_.program, settings_.slurm.value_or(std::vector<std::string>()), settings_.at_once);
  settings_.on_news(
      fmt::format("Submitted Slurm job {}. If this command ends early the job goes on; run it again to collect.", job));
  std::vector<int> waiting = prepared;
  array.await([&] {
    std::erase_if(waiting, [&](int variant) {
      return folder_of(variant).status().value_or(VariantStatus()).exit_status.has_value();
    });
    settings_.on_progress(1 - static_cast<double>(waiting.size()) / static_cast<double>(variants_.size()));
  });
}

std::vector<VariantOutcome> Sweep::run() {
  if (const SlurmArray earlier(settings_.folder); earlier.outstanding()) {
    settings_.on_news("Waiting for the Slurm job that an earlier sweep submitted.");
    earlier.await([] {});
  }
  const auto count = static_cast<int>(variants_.size());
  std::vector<std::string> answers(count, fault_mark + std::string("its worker process died"));
  double ended = 0;
  const auto collect = [&](int variant, std::string_view answer) {
    answers[variant] = answer;
    if (answer.front() == prepared_mark) return;
    ++ended;
    settings_.on_progress(ended / count);
  };
  const int local_default = settings_.real ? 1 : usable_cores();
  run_in_parallel({count, [&](int variant) { return advance(variant); }, collect},
                  settings_.slurm ? usable_cores() : settings_.at_once.value_or(local_default));

  std::vector<int> prepared;
  for (int variant = 0; variant < count; ++variant) {
    if (answers[variant].front() == prepared_mark) prepared.push_back(variant);
  }
  if (!prepared.empty()) run_on_slurm(prepared);

  std::vector<VariantOutcome> outcomes;
  outcomes.reserve(variants_.size());
  for (int variant = 0; variant < count; ++variant) outcomes.push_back(outcome_of(variant, answers[variant]));
  return outcomes;
}

VariantOutcome Sweep::outcome_of(int variant, const std::string& answer) const {
  VariantOutcome outcome{.variant = variants_[variant], .reused = answer.front() == reused_mark};
  if (answer.front() == fault_mark) {
    outcome.failure = answer.substr(1);
    return outcome;
  }
  outcome.result = folder_of(variant).result();
  if (outcome.result) {
    std::istringstream(answer.substr(1)) >> outcome.work.size >> outcome.work.batch;
  } else {
    outcome.failure = folder_of(variant).failure();
  }
  return outcome;
}

void Sweep::write_tables(std::string summary, std::string runs, std::string report, std::ostream& log) const {
  if (!settings_.real && has_measured_tables(settings_.folder)) {
    std::vector<std::pair<std::string, std::string>> moves;
    moves.reserve(table_names.size());
    for (const fs::path name : table_names)
      moves.emplace_back(name, fmt::format("{}{}{}", name.stem().string(), real_suffix, name.extension().string()));
    folder_.files().move(moves, log);
    log << "Kept the tables of the measurements as summary_real.csv, runs_real.csv and report_real.html\n";
  }
  folder_.files().write(
      {{table_names[0], std::move(summary)}, {table_names[1], std::move(runs)}, {table_names[2], std::move(report)}},
      log);
}

}  // namespace gputwin::study
