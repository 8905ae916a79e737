#include "study/sweep/variant_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <climits>
#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "base/io/environment.hpp"
#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "formats/output/output_folder.hpp"
#include "formats/output/recognition.hpp"

namespace gputwin::study {
namespace fs = std::filesystem;
namespace {

constexpr int status_version = 1;
constexpr int refused_status = 2;
constexpr const char* status_file = "status.json";
constexpr const char* result_file = "result.json";
constexpr const char* unfinished_result_file = ".result.json";
constexpr const char* earlier_result_file = "earlier-result.json";
constexpr const char* log_file = "log.txt";
constexpr const char* scenario_file = "scenario.json";

FolderUse use_for(const VariantStatus& status) {
  const bool measures = !status.arguments.empty() && status.arguments.front() == "real";
  return {.kind = measures ? FolderKind::measurement : FolderKind::simulation,
          .names = {status_file, scenario_file, result_file, earlier_result_file, log_file}};
}

OutputFile status_output(const VariantStatus& status) {
  return {status_file, Json::object({{"version", status_version},
                                     {"settings", status.settings},
                                     {"arguments", status.arguments},
                                     {"timeout_s", status.timeout ? Json(status.timeout->value()) : Json()},
                                     {"inputs", status.inputs},
                                     {"exit_status", status.exit_status},
                                     {"host", status.host}})
                           .indented()};
}

void keep_measurement(const fs::path& run) {
  if (!holds_data(run / result_file)) return;
  const fs::path kept = free_earlier_name(run);
  fs::rename(run, kept);
  std::cerr << fmt::format("Kept the earlier measurement in {}\n", printable(kept.string(), PATH_MAX));
}

}  // namespace

fs::path VariantFolder::scenario_path() const { return path_ / scenario_file; }

std::optional<VariantStatus> VariantFolder::status() const {
  try {
    const Field field = Field::of_file(path_ / status_file);
    VariantStatus status{.settings = field["settings"].json(), .inputs = field["inputs"].text()};
    for (const Field& argument : field["arguments"].items()) status.arguments.push_back(argument.text());
    if (const auto code = field.find("exit_status")) status.exit_status = code->integer(0, UCHAR_MAX);
    if (const auto timeout = field.find("timeout_s")) status.timeout = timeout->quantity<Seconds>();
    if (const auto host = field.find("host")) status.host = host->text();
    return status;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<Field> VariantFolder::result() const {
  if (const auto known = status(); !known || known->exit_status != 0) return std::nullopt;
  try {
    const Field field = Field::of_file(path_ / result_file);
    return field.is_object() ? std::optional(field) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

bool VariantFolder::is_done(const std::string& inputs) const {
  const auto known = status();
  return known && known->inputs == inputs && result();
}

std::string VariantFolder::failure() const {
  const auto known = status();
  if (!known || !known->exit_status) return "it did not finish";
  if (known->exit_status == timed_out_status) return "it ran past --timeout";
  std::string last;
  std::ifstream log(path_ / log_file);
  for (std::string line; std::getline(log, line);) {
    if (!trimmed(line).empty() && !line.starts_with("warning: ")) last = line;
  }
  constexpr std::string_view mark = "error: ";
  return last.starts_with(mark) ? last.substr(mark.size())
                                : std::string(trimmed(fmt::format("exit status {} {}", *known->exit_status, last)));
}

void VariantFolder::prepare(const VariantStatus& status, const std::string& scenario) const {
  // A result that is damaged cannot be told from a file of the user's, so it is kept.
  const bool succeeded = this->status().value_or(VariantStatus()).exit_status == 0;
  if (succeeded && holds_data(path_ / result_file) && !result()) {
    keep_copy(path_ / result_file, std::cerr);
    fs::remove(path_ / result_file);
  }
  const OutputFolder folder(path_, use_for(status));
  if (use_for(status).kind == FolderKind::measurement) keep_measurement(path_ / run_folder);
  // Whatever `run --out` has added is of the earlier inputs.
  const std::vector<OutputFile> files{{scenario_file, scenario}, status_output(status)};
  std::vector<std::string> earlier = folder.files().names(files);
  std::erase(earlier, earlier_result_file);
  folder.files().move({{result_file, earlier_result_file}}, std::cerr);
  folder.files().remove(earlier);
  folder.files().write(files, std::cerr);
}

void VariantFolder::refuse(VariantStatus status, const std::string& error) const {
  status.exit_status = refused_status;
  const OutputFolder folder(path_, use_for(status));
  folder.files().move({{result_file, earlier_result_file}}, std::cerr);
  folder.files().remove({scenario_file});
  folder.files().write({{log_file, fmt::format("error: {}\n", error)}, status_output(status)}, std::cerr);
}

int VariantFolder::execute(const fs::path& program) const {
  std::optional<VariantStatus> known = status();
  if (!known) throw InputError(fmt::format("{}: no variant is prepared here; run the sweep again", path_.string()));
  const OutputFolder folder(path_, use_for(*known));
  // The program writes its log itself, so the manifest must forget that of an earlier attempt.
  if (holds_data(path_ / log_file)) {
    folder.files().remove({log_file});
    folder.files().write({}, std::cerr);
  }
  Command command{known->arguments, path_, unfinished_result_file, log_file};
  command.words.insert(command.words.begin(), program.string());
  const int exit_status = run_to_end(command, known->timeout);
  known->exit_status = exit_status;
  known->host = host_name();
  std::vector<OutputFile> files{{log_file, opening_of(path_ / log_file, std::string::npos)}};
  if (exit_status == 0) files.push_back({result_file, read_text_file(path_ / unfinished_result_file)});
  files.push_back(status_output(*known));
  folder.files().write(files, std::cerr);
  std::error_code ignored;
  fs::remove(path_ / unfinished_result_file, ignored);
  if (exit_status == 0) folder.files().remove({earlier_result_file});
  return exit_status;
}

}  // namespace gputwin::study
