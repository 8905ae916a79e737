#include "tests/support/support.hpp"

#include <fstream>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "formats/scenario_format.hpp"
#include "sim/simulate.hpp"

namespace gputwin {
namespace fs = std::filesystem;

Field field_of(std::string_view json) { return {Json::parse(json, "test.json"), "test.json"}; }

Scenario scenario_of(std::string_view json, const std::vector<std::string>& overrides) {
  Json document = Json::parse(json, "test.json");
  for (const std::string& assignment : overrides) {
    const std::size_t equals = assignment.find('=');
    document.set_path(assignment.substr(0, equals), Json::parse_or_text(assignment.substr(equals + 1)));
  }
  return read_scenario({document, "test.json"});
}

TrainingResult train(const Scenario& scenario, bool fold) {
  return std::get<TrainingResult>(simulate(scenario, {.fold = fold}).result.figures);
}

std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "the input was accepted";
  return "";
}

fs::path source_path(std::string_view relative) { return fs::path(GPUTWIN_SOURCE) / relative; }

fs::path shared_path(std::string_view relative) { return source_path("../shared") / relative; }

std::string Scratch::write(std::string_view name, std::string_view text) const {
  fs::create_directories((folder_.path() / name).parent_path());
  std::ofstream(folder_.path() / name, std::ios::binary) << text;
  return path(name);
}

Outcome run_program(std::vector<std::string> words, const std::string& folder) {
  const Scratch scratch;
  const int status = run_to_end({std::move(words), folder, scratch.path("out"), scratch.path("err")});
  return {status, read_text_file(scratch.path("out")), read_text_file(scratch.path("err"))};
}

Outcome run_gputwin(const std::vector<std::string>& arguments) {
  std::vector<std::string> words{GPUTWIN_PROGRAM};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return run_program(words);
}

bool has_program(const std::string& name) { return run_program({"sh", "-c", R"(command -v "$0")", name}).status == 0; }

}  // namespace gputwin
