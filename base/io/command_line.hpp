#pragma once

#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/io/environment.hpp"
#include "base/names.hpp"

namespace gputwin::inline base {

// The programs' main functions share these.

/// Each use takes one value, so that a file's name may follow it.
inline CLI::Option* add_repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                                 const std::string& help) {
  return command.add_option(name, values, help)
      ->expected(1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->allow_extra_args(false);
}

inline void add_set_option(CLI::App& command, std::vector<std::string>& overrides) {
  add_repeated(command, "--set", overrides, "Override a key by its dotted path; may be repeated")
      ->type_name("KEY=VALUE");
}

inline void add_scenario_option(CLI::App& command, std::string& path,
                                const std::string& help = "The scenario's JSON file") {
  command.add_option("SCENARIO", path, help + ", or a name from `gputwin list examples`")
      ->required()
      ->transform(example_or_path);
}

/// Gives false if the user only asked for help or the version, which has then been printed.
inline bool parse_arguments(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    std::string command = app.get_name();
    for (const CLI::App* used = &app; !used->get_subcommands().empty();) {
      used = used->get_subcommands().front();
      command += " " + used->get_name();
    }
    throw InputError(printable(error.what(), 300) + "; see `" + command + " --help`");
  }
  return true;
}

/// Calls `run`, and turns what it throws into a message and an exit status.
template <class Run>
int exit_status_of(Run run) {
  // A file size limit then shows as a failed write, which is cleaned up.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  const auto fail = [](const char* kind, const std::exception& error, int status) {
    std::cerr << kind << error.what() << '\n';
    return status;
  };
  try {
    const int status = run();
    if (!std::cout.flush()) throw InputError("cannot write to standard output; check where it leads");
    return status;
  } catch (const InputError& error) {
    return fail("error: ", error, 2);
  } catch (const MissingComponent& error) {
    return fail("error: ", error, 3);
  } catch (const std::bad_alloc&) {
    return fail("error: ", std::runtime_error("out of memory; use a smaller scenario, or raise the limit"), 4);
  } catch (const std::exception& error) {
    return fail("internal error: ", error, 4);
  }
}

}  // namespace gputwin::inline base
