#pragma once

namespace CLI {
class App;
}

namespace gputwin::cli {

/// Adds `plan` and `sweep`. A sweep with failed variants sets `exit_status` to 1; it must outlive the parse.
void add_study_commands(CLI::App& app, int& exit_status);

}  // namespace gputwin::cli
