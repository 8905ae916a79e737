#include <algorithm>

#include "base/error.hpp"
#include "base/process/command.hpp"
#include "cli/commands.hpp"

namespace gputwin::cli {
namespace {

struct SeparateProgram {
  std::vector<std::string> command;
  const char* program;
  const char* fix;
};

[[noreturn]] void become(const SeparateProgram& separate, std::vector<std::string> arguments) {
  const std::string program = program_beside(separate.program);
  arguments.insert(arguments.begin(), program);
  become_program(std::move(arguments));
  throw MissingComponent(program + " is missing; " + separate.fix);
}

}  // namespace

void hand_over_if_asked(const std::vector<std::string>& arguments) {
  const std::vector<SeparateProgram> programs{
      {{"real"}, "gputwin-real", "scripts/build-real builds it"},
      {{"calibrate", "measure"}, "gputwin-measure", "scripts/build-real builds it"},
      {{"view"},
       "gputwin-view",
       "scripts/view builds it with Dear ImGui and GLFW. Without it, open the report.html that --out writes"}};
  for (const SeparateProgram& separate : programs) {
    const auto [unmatched, rest] = std::ranges::mismatch(separate.command, arguments);
    if (unmatched == separate.command.end()) become(separate, {rest, arguments.end()});
  }
}

}  // namespace gputwin::cli
