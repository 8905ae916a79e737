#include "study/sweep/variant_folder.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "core/error.hpp"
#include "core/io/command.hpp"
#include "core/io/files.hpp"
#include "core/io/host.hpp"

namespace gputwin {
namespace fs = std::filesystem;
namespace {

constexpr int status_version = 1;
constexpr int refused_status = 2;
constexpr const char* status_file = "status.json";
constexpr const char* result_file = "result.json";
constexpr const char* unfinished_result_file = ".result.json";
constexpr const char* earlier_result_file = "earlier-result.json";
constexpr const char* log_file = "log.txt";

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

}  // namespace

std::optional<VariantStatus> VariantFolder::status() const {
  try {
    const Field field = Field::of_file(path_ / status_file);
    VariantStatus status{.settings = field["settings"].json(), .inputs = field["inputs"].text()};
    for (const Field& argument : field["arguments"].items()) status.arguments.push_back(argument.text());
    if (const auto code = field.find("exit_status")) status.exit_status = code->integer(0, UCHAR_MAX);
    field.read("timeout_s", status.timeout);
    field.read("host", status.host);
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
  write_files(path_, {status_output(status), {"scenario.json", scenario}});
  std::error_code ignored;
  fs::rename(path_ / result_file, path_ / earlier_result_file, ignored);
  fs::remove(path_ / log_file, ignored);
}

void VariantFolder::refuse(VariantStatus status, const std::string& error) const {
  status.exit_status = refused_status;
  write_files(path_, {status_output(status), {log_file, fmt::format("error: {}\n", error)}});
  std::error_code ignored;
  for (const char* file : {result_file, "scenario.json"}) fs::remove(path_ / file, ignored);
}

int VariantFolder::execute(const fs::path& program) const {
  std::optional<VariantStatus> known = status();
  if (!known) throw InputError(fmt::format("{}: no variant is prepared here; run the sweep again", path_.string()));
  Command command{known->arguments, path_, unfinished_result_file, log_file, known->timeout};
  command.words.insert(command.words.begin(), program.string());
  const int exit_status = run_to_end(command);
  known->exit_status = exit_status;
  known->host = host_name();
  std::vector<OutputFile> files;
  if (exit_status == 0) files.push_back({result_file, read_text_file(path_ / unfinished_result_file)});
  files.push_back(status_output(*known));
  write_files(path_, files);
  std::error_code ignored;
  fs::remove(path_ / unfinished_result_file, ignored);
  if (exit_status == 0) fs::remove(path_ / earlier_result_file, ignored);
  return exit_status;
}

}  // namespace gputwin
