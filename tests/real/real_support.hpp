#pragma once

#include <functional>

#include "base/io/files.hpp"
#include "base/process/command.hpp"
#include "base/stopwatch.hpp"
#include "real/session/rendezvous.hpp"
#include "tests/support/support.hpp"

namespace gputwin::real {

inline std::filesystem::path built(std::string_view program) {
  return std::filesystem::path(GPUTWIN_PROGRAM).replace_filename(program);
}

inline Outcome run_program(const std::vector<std::string>& words, const Environment& environment = {}) {
  const Scratch scratch;
  ProcessTree process({.words = words, .log = scratch.path("log"), .environment = environment});
  const Ending ending = process.wait(Seconds(600)).value_or(Ending{.status = -1});
  return {ending.signal != 0 ? -ending.signal : ending.status, read_text_file(scratch.path("log")), ""};
}

/// The limit only keeps a broken build from hanging the suite.
inline bool eventually(const std::function<bool()>& holds) {
  for (const Stopwatch watch; watch.elapsed() < Seconds(120); sleep_for(Seconds(0.02))) {
    if (holds()) return true;
  }
  return false;
}

/// The processes that have this text on their command line.
inline std::vector<int> processes_naming(const std::string& text) {
  std::vector<int> found;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator("/proc")) {
    const std::string name = folder.filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (read_if_present(folder / "cmdline").value_or("").find(text) != std::string::npos)
      found.push_back(std::stoi(name));
  }
  return found;
}

inline double number_at(const Field& field) { return field.number(-1e300, 1e300); }

constexpr std::string_view tiny_training = R"({
  "cluster": {"nodes": [{"name": "box", "gpu": "cpu", "gpus": 2}]},
  "training": {"model": {"layers": 4, "hidden": 32, "heads": 4, "ffn": 64, "vocab": 128}, "sequence_length": 16,
               "global_batch": 8, "precision": "fp32", "attention": "standard"}})";

/// A test that runs the CPU back end, into a folder of its own.
class OnCpus : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(built("gputwin-rank-cpu")) || !is_on_path("mpirun"))
      GTEST_SKIP() << "needs OpenBLAS and Open MPI";
  }

  [[nodiscard]] std::vector<std::string> arguments(std::string_view scenario,
                                                   const std::vector<std::string>& more) const {
    std::vector<std::string> words{
        "real", scratch.write("scenario.json", scenario), "--backend", "cpu", "--out", scratch.path("out")};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }
  [[nodiscard]] Outcome run(std::string_view scenario, const std::vector<std::string>& more = {}) const {
    return run_gputwin(arguments(scenario, more));
  }
  [[nodiscard]] Command in_background(std::string_view scenario, const std::vector<std::string>& more = {}) const {
    Command command{.words = arguments(scenario, more), .log = scratch.path("log")};
    command.words.insert(command.words.begin(), GPUTWIN_PROGRAM);
    return command;
  }
  [[nodiscard]] Field output(const std::string& name) const { return Field::of_file(scratch.path("out/" + name)); }

  Scratch scratch;
};

}  // namespace gputwin::real
