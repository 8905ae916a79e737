#include "study/sweep/sweep.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "core/error.hpp"
#include "core/io/files.hpp"
#include "core/io/host.hpp"
#include "study/parallel.hpp"
#include "study/sweep/slurm.hpp"

namespace gputwin {
namespace fs = std::filesystem;
namespace {

constexpr const char* lock_file = ".gputwin-sweep";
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

int open_lock(const fs::path& folder) {
  std::error_code missing;
  if (!fs::exists(folder / lock_file, missing)) {
    for (const char* name : {"summary.csv", "runs.csv", "report.html", "slurm"}) {
      if (!fs::exists(folder / name, missing)) continue;
      throw InputError(fmt::format("--out {}: this holds a {} that no sweep wrote; choose another folder",
                                   printable(folder.string(), 200), name));
    }
  }
  fs::create_directories(folder, missing);
  const int number = open((folder / lock_file).c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (number >= 0) return number;
  throw InputError(fmt::format("--out {}: cannot write there ({}); choose a writable folder",
                               printable(folder.string(), 200),
                               missing ? missing.message() : std::generic_category().message(errno)));
}

/// The workers of a sweep that was just killed take a moment to go. A file system without locks is trusted.
void take_lock(const Descriptor& lock, const fs::path& folder) {
  constexpr int tries = 40;
  for (int attempt = 0; attempt < tries; ++attempt) {
    if (flock(lock.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  throw InputError(fmt::format("--out {}: another sweep is running there; wait for it, or choose another folder",
                               printable(folder.string(), 200)));
}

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
      lock_(open_lock(settings_.folder)),
      arguments_{settings_.real ? "real" : "run", "scenario.json", "--json"} {
  take_lock(lock_, settings_.folder);
  if (settings_.real) {
    // Predictions of the same matrix must not replace measurements.
    for (Variant& variant : variants_) variant.folder += "_real";
    arguments_.insert(arguments_.end(), {"--out", "real"});
    arguments_.insert(arguments_.end(), settings_.real->begin(), settings_.real->end());
  }
  // A prediction changes with the simulator. A measurement is not made again merely because gputwin was rebuilt.
  circumstances_ = Json(arguments_).compact() + (settings_.real ? "" : digest_of_program(settings_.program));
}

VariantFolder Sweep::folder_of(int variant) const {
  return VariantFolder(settings_.folder / variants_[variant].folder);
}

std::string Sweep::advance(int variant) const {
  const VariantFolder folder = folder_of(variant);
  VariantStatus status{.arguments = arguments_, .timeout = settings_.timeout};
  for (std::size_t axis = 0; axis < matrix_.axes.size(); ++axis) {
    status.settings.set(matrix_.axes[axis].name, variants_[variant].labels[axis]);
  }
  try {
    std::string scenario;
    try {
      scenario = settings_.resolve(variants_[variant].assignments);
    } catch (const InputError& error) {
      // A slip in one value must not cost a result that may have taken hours.
      if (folder.result()) throw;
      folder.refuse(status, error.what());
      return {ended_mark};
    }
    status.inputs = digest_of(circumstances_ + scenario);
    if (folder.is_done(status.inputs)) return {reused_mark};
    folder.prepare(status, scenario);
    if (settings_.slurm) return {prepared_mark};
    static_cast<void>(folder.execute(settings_.program));
    return {ended_mark};
  } catch (const std::exception& error) {
    return fault_mark + std::string(error.what());
  }
}

void Sweep::run_on_slurm(const std::vector<int>& prepared) const {
  std::vector<std::string> folders;
  folders.reserve(prepared.size());
  for (const int variant : prepared) folders.push_back(variants_[variant].folder);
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
    if (answer.front() != prepared_mark) settings_.on_progress(++ended / count);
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
  for (int variant = 0; variant < count; ++variant) {
    const char mark = answers[variant].front();
    VariantOutcome& outcome = outcomes.emplace_back(VariantOutcome{variants_[variant]});
    outcome.reused = mark == reused_mark;
    if (mark != fault_mark) outcome.result = folder_of(variant).result();
    if (!outcome.result)
      outcome.failure = mark == fault_mark ? answers[variant].substr(1) : folder_of(variant).failure();
  }
  return outcomes;
}

}  // namespace gputwin
