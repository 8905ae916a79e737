#include "study/sweep/slurm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "study/sweep/matrix.hpp"
#include "study/sweep/variant_folder.hpp"

namespace gputwin::study {
namespace fs = std::filesystem;
namespace {

constexpr const char* subfolder = "slurm";
constexpr const char* script_file = "array.sh";
/// This file exists from before the submission until the array has ended.
constexpr const char* task_list = "tasks.json";
/// The script holds none of the user's text, as the program's path comes as an argument.
constexpr const char* batch_script = "#!/bin/sh\nexec \"$1\" sweep-task \"$SLURM_ARRAY_TASK_ID\" \"$2\"\n";

std::string one_line(std::string text) {
  text = trimmed(text);
  std::ranges::replace(text, '\n', ' ');
  return printable(text, 400);
}

std::string in_subfolder(const char* name) { return fs::path(subfolder) / name; }

/// Reads the number after "KEY = " or "KEY=". Slurm takes its keys in any letter case.
std::optional<long> setting_in(const std::string& configuration, std::string_view key) {
  const std::size_t equals = configuration.find('=', lower_case(configuration).find(key));
  if (equals == std::string::npos) return std::nullopt;
  return std::strtol(&configuration[equals + 1], nullptr, 10);
}

struct Reply {
  int status = 0;
  std::string output;
  std::string error;
};

Reply ask(std::vector<std::string> words, const fs::path& folder) {
  const TemporaryFolder scratch;
  const Command command{std::move(words), folder, scratch.path() / "reply", scratch.path() / "error"};
  const int status = run_to_end(command);
  Reply reply{status, read_text_file(command.output_file), read_text_file(command.error_file)};
  if (status == cannot_start_status) {
    throw MissingComponent(
        fmt::format("{} is not on the PATH; use a login node of the Slurm cluster, or install slurm-client",
                    command.words.front()));
  }
  return reply;
}

}  // namespace

int largest_array(const std::string& configuration) {
  constexpr long slurm_default = 1001;
  const long indices = setting_in(configuration, "maxarraysize").value_or(slurm_default);
  const long tasks = setting_in(configuration, "max_array_tasks").value_or(indices);
  return static_cast<int>(std::clamp<long>(std::min(indices, tasks), 1, most_variants));
}

std::vector<std::string> SlurmArray::file_names() { return {in_subfolder(script_file), in_subfolder(task_list)}; }

SlurmArray::SlurmArray(const fs::path& sweep_folder)
    : files_(sweep_folder),
      folder_(fs::weakly_canonical(fs::absolute(sweep_folder)) / subfolder),
      job_name_("gputwin-" + digest_of(folder_.string())) {}

bool SlurmArray::outstanding() const { return files_.owns(in_subfolder(task_list)); }

std::string SlurmArray::submit(const std::vector<std::string>& variant_folders, const fs::path& program,
                               const std::vector<std::string>& options, std::optional<int> at_once) const {
  files_.write({{in_subfolder(script_file), batch_script}}, std::cerr);
  const int tasks = std::min(static_cast<int>(variant_folders.size()),
                             largest_array(ask({"scontrol", "show", "config"}, folder_).output));
  files_.write({{in_subfolder(task_list), Json(variant_folders).indented()}}, std::cerr);
  std::vector<std::string> words{"sbatch"};
  words.insert(words.end(), options.begin(), options.end());
  // Slurm reads the whole path of a task's own log as a pattern. Each variant has its log in any case.
  const bool plain_path = folder_.string().find_first_of("%\\") == std::string::npos;
  // Later options win, so the user's cannot undo these.
  words.insert(words.end(), {"--parsable", "--job-name=" + job_name_, "--chdir=" + folder_.string(),
                             plain_path ? "--output=%A_%a.log" : "--output=/dev/null",
                             fmt::format("--array=0-{}{}", tasks - 1, at_once ? fmt::format("%{}", *at_once) : ""),
                             script_file, program.string(), std::to_string(tasks)});
  const Reply reply = ask(std::move(words), folder_);
  if (reply.status != 0) {
    throw InputError(
        fmt::format("--slurm: {}; check the Slurm cluster, and any --slurm-option", one_line(reply.error)));
  }
  return one_line(reply.output);
}

void SlurmArray::await(const std::function<void()>& on_poll) const {
  // Short arrays are seen to end soon, and long ones do not load the controller.
  constexpr std::chrono::duration<double> longest_pause(15);
  constexpr int most_failures = 8;
  std::chrono::duration<double> pause(0.2);
  int failures = 0;
  while (true) {
    const Reply reply = ask({"squeue", "--noheader", "--all", "--format=%i", "--name=" + job_name_}, folder_);
    failures = reply.status == 0 ? 0 : failures + 1;
    if (failures == most_failures) {
      throw MissingComponent(fmt::format(
          "Slurm does not answer ({}); once it does, run this again to collect the array", one_line(reply.error)));
    }
    on_poll();
    if (reply.status == 0 && trimmed(reply.output).empty()) break;
    std::this_thread::sleep_for(pause);
    pause = std::min(longest_pause, pause * 1.25);
  }
  files_.remove({in_subfolder(task_list)});
}

bool run_array_task(int task, int tasks, const fs::path& program) {
  const std::vector<Field> folders = Field::of_file(task_list).items();
  bool all_succeeded = true;
  for (std::size_t index = task; index < folders.size(); index += tasks) {
    const VariantFolder folder(fs::path("..") / folders[index].text());
    // Slurm starts a task again after a node fails.
    if (folder.result()) continue;
    const int exit_status = folder.execute(program);
    if (exit_status != 0) all_succeeded = false;
  }
  return all_succeeded;
}

}  // namespace gputwin::study
