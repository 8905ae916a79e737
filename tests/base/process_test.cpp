#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <map>
#include <thread>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/interrupts.hpp"
#include "base/process/command.hpp"
#include "base/process/isolation.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

/// These limits only keep a broken build from hanging the suite.
constexpr int hang_limit_s = 120;
constexpr int hang_limit_ms = 1000 * hang_limit_s;

class TestPipe {
 public:
  explicit TestPipe(int flags) : TestPipe(open_pipe(flags)) {}

  /// Says whether every process has closed the writing end, or does so in time.
  bool closes() {
    writer.close();
    pollfd waiting{.fd = reader.number()};
    return poll(&waiting, 1, hang_limit_ms) == 1;
  }

  void await_message() const {
    std::string message;
    EXPECT_TRUE(reader.read_all(message, 1));
  }

  Descriptor reader;
  Descriptor writer;

 private:
  explicit TestPipe(std::array<int, 2> ends) : reader(ends[0]), writer(ends[1]) {}

  static std::array<int, 2> open_pipe(int flags) {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), flags), 0);
    return ends;
  }
};

std::string echo(std::string_view question) { return std::string(question); }

template <class Thrown, class Caught = Thrown>
void expect_arrives() {
  const std::string message(100'000, 'm');
  try {
    run_isolated([&]() -> std::string { throw Thrown(message); });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const std::exception& error) {
    EXPECT_EQ(typeid(error), typeid(Caught));
    EXPECT_TRUE(error.what() == message);
  }
}

TEST(Isolation, KeepsAnExceptionsTypeAndMessage) {
  struct Derived : InputError {
    using InputError::InputError;
  };
  expect_arrives<InputError>();
  expect_arrives<MissingComponent>();
  expect_arrives<SimulationError>();
  expect_arrives<std::out_of_range>();
  expect_arrives<std::logic_error>();
  expect_arrives<std::runtime_error>();
  expect_arrives<Derived, InputError>();
  EXPECT_THROW(run_isolated([]() -> std::string { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_THROW(run_isolated([]() -> std::string { throw std::exception(); }), SimulationError);
}

TEST(Isolation, TurnsADeathIntoAnException) {
  EXPECT_THAT([] { run_isolated([] { return std::to_string(std::raise(SIGTERM)); }); },
              testing::ThrowsMessage<SimulationError>(testing::HasSubstr("signal 15")));
  EXPECT_THROW(run_isolated([]() -> std::string { _exit(0); }), SimulationError);
}

TEST(Isolation, CarriesMessagesOfAnyLength) {
  IsolatedServer server(echo);
  for (const std::size_t size : {0U, 1U, 8U << 20U}) {
    const std::string message(size, '\0');
    EXPECT_TRUE(server.ask(message) == message);
  }
  std::string_view bytes = "abc";
  double number = 0;
  EXPECT_THROW(unpack(bytes, number), std::length_error);
}

TEST(Isolation, KeepsNoOtherPipeOpen) {
  TestPipe pipe(O_CLOEXEC);
  const IsolatedServer server(echo);
  const ProcessTree program({.words = {"sleep", "600"}});
  EXPECT_TRUE(pipe.closes());
}

TEST(Isolation, ReapsNoOtherChild) {
  Child other(fork_child(SIGKILL, [] { return 7; }));
  siginfo_t ended{};
  ASSERT_EQ(waitid(P_PID, other.process(), &ended, WEXITED | WNOWAIT), 0);
  run_isolated([] { return ""; });
  run_in_parallel({2, [](int) { return ""; }, [](int, std::string_view) {}}, 2);
  run_to_end({.words = {"true"}});
  EXPECT_EQ(other.wait().value_or(Ending{}).status, 7);
}

TEST(Isolation, EndsTheChildWhenItsParentDies) {
  TestPipe pipe(0);
  Child parent(fork_child(SIGKILL, [&] {
    dup2(pipe.writer.number(), STDERR_FILENO);
    run_isolated([] { return std::to_string(std::fputs("started", stderr) >= 0 ? pause() : 0); });
    return 0;
  }));
  pipe.await_message();
  parent.kill();
  EXPECT_TRUE(pipe.closes());
}

TEST(Isolation, DoesNotPrintAgainWhatTheParentHasBuffered) {
  const Scratch scratch;
  run_isolated([&] {
    if (std::freopen(scratch.path("out").c_str(), "w", stdout) == nullptr) return std::string();
    std::fputs("once", stdout);
    run_isolated([] { return std::to_string(std::fflush(stdout)); });
    return std::to_string(std::fflush(stdout));
  });
  EXPECT_EQ(read_text_file(scratch.path("out")), "once");
}

TEST(Fork, LetsAChildAddExitHandlersWhileAnotherThreadDoes) {
  const auto add_handler = [] { return std::to_string(std::atexit([] {})); };
  const auto add_in_time = [&] {
    alarm(hang_limit_s);
    return add_handler();
  };
  // The handlers pile up, so they get a process of their own, which runs none of them.
  EXPECT_NO_THROW(run_isolated([&] {
    for (int round = 0; round < 10; ++round) {
      std::latch begun(1);
      const std::jthread adder([&](const std::stop_token& stop) {
        begun.count_down();
        for (int count = 0; count < 200'000 && !stop.stop_requested(); ++count) add_handler();
      });
      begun.wait();
      run_isolated(add_in_time);
    }
    return "";
  }));
}

TEST(Parallel, LosesOnlyTheJobsThatDie) {
  std::map<int, std::size_t> sizes;
  const auto run = [](int job) {
    if (job == 1 || job == 2) raise(SIGKILL);
    return std::string(std::size_t{100'000} * job, 'x');
  };
  run_in_parallel({5, run, [&](int job, std::string_view answer) { sizes[job] = answer.size(); }}, 2);
  EXPECT_THAT(sizes, testing::ElementsAre(std::pair(0, 0), std::pair(3, 300'000), std::pair(4, 400'000)));
}

TEST(Parallel, PassesAnExceptionOn) {
  const auto run = [](int job) -> std::string {
    if (job == 0) pause();
    throw InputError("wrong");
  };
  EXPECT_EQ(refusal_of([&] { run_in_parallel({2, run, [](int, std::string_view) {}}, 2); }), "wrong");
}

TEST(Parallel, EndsItsWorkersAtTheDeadline) {
  run_in_parallel({4, [](int) { return std::to_string(pause()); }, [](int, std::string_view) { ADD_FAILURE(); }}, 2,
                  std::chrono::steady_clock::now() + std::chrono::milliseconds(50));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
}

TEST(Command, ReportsAsAShellWould) {
  const Scratch scratch;
  const auto status = [&](std::vector<std::string> words, std::optional<Seconds> timeout = {}) {
    return run_to_end({std::move(words), scratch.path(), "out", "err"}, timeout);
  };
  EXPECT_EQ(status({"sh", "-c", "exit 7"}), 7);
  EXPECT_EQ(status({"sh", "-c", "kill -9 $$"}), 137);
  EXPECT_EQ(status({"sleep", "600"}, Seconds(0.01)), timed_out_status);
  EXPECT_EQ(status({scratch.path("absent")}), cannot_start_status);
}

TEST(Command, EndsWhenAStopIsRequested) {
  std::stop_source stop;  // NOLINT(misc-const-correctness): only libstdc++ stops a const source.
  stop.request_stop();
  EXPECT_EQ(run_to_end({.words = {"sleep", "600"}}, std::nullopt, stop.get_token()), timed_out_status);
}

TEST(Command, AppendsBothStreamsToALog) {
  const Scratch scratch;
  const std::string log = scratch.write("log", "a\n");
  run_to_end({.words = {"sh", "-c", "echo $LETTER; echo c >&2"}, .log = log, .environment = {{"LETTER", "b"}}});
  EXPECT_EQ(read_text_file(log), "a\nb\nc\n");
}

TEST(ProcessTree, EndsAsItsProgramDidAndTakesItsOrphansAlong) {
  const auto ending_of = [](const char* script) {
    return ProcessTree({.words = {"sh", "-c", script}}).wait(Seconds(hang_limit_s)).value_or(Ending{});
  };
  TestPipe pipe(0);
  EXPECT_EQ(ending_of("(setsid sleep 600 &); exit 7").status, 7);
  EXPECT_TRUE(pipe.closes());
  // This signals the whole group, which is the program's own.
  EXPECT_EQ(ending_of("kill -TERM -$$").signal, SIGTERM);
}

TEST(Interrupts, AreOnlyNotedOnRequest) {
  const std::string noted = run_isolated([] {
    note_interrupts();
    raise(SIGTERM);
    return std::to_string(noted_interrupt());
  });
  EXPECT_EQ(noted, std::to_string(SIGTERM));
}

}  // namespace
}  // namespace gputwin
