#include "cli/hand_over.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/process/command.hpp"

namespace gputwin::cli {
namespace {

struct Delegate {
  std::vector<std::string> command;
  const char* program;
  const char* mend;
};

[[noreturn]] void become(const Delegate& delegate, std::vector<std::string> arguments) {
  const std::string program = program_beside(delegate.program);
  arguments.insert(arguments.begin(), program);
  become_program(std::move(arguments));
  throw MissingComponent(program + " is missing; " + delegate.mend);
}

}  // namespace

void hand_over_if_asked(const std::vector<std::string>& arguments) {
  const std::vector<Delegate> delegates{
      {{"real"}, "gputwin-real", "scripts/build-real builds it"},
      {{"calibrate", "measure"}, "gputwin-measure", "scripts/build-real builds it"},
      {{"view"},
       "gputwin-view",
       "scripts/view builds it with Dear ImGui and GLFW. Without it, open the report.html that --out writes"}};
  for (const Delegate& delegate : delegates) {
    const auto [unmatched, rest] = std::ranges::mismatch(delegate.command, arguments);
    if (unmatched == delegate.command.end()) become(delegate, {rest, arguments.end()});
  }
}

}  // namespace gputwin::cli
