#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace gputwin::cli {

/// `calibrate` and `validate`. A validation outside its tolerance sets the exit status.
void add_calibration_commands(CLI::App& app, int& exit_status);

}  // namespace gputwin::cli
