#include "study/parallel.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <memory>
#include <system_error>
#include <vector>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"

namespace gputwin::study {
namespace {

struct Answer {
  int job = 0;
  std::size_t size = 0;
  std::array<char, ParallelJobs::longest_answer> bytes{};
};

[[noreturn]] void cannot_start_workers() {
  throw SimulationError("cannot start a worker process: " + std::generic_category().message(errno));
}

/// The number of the next job, in memory that the workers share.
std::shared_ptr<std::atomic<int>> shared_counter() {
  void* memory = mmap(nullptr, sizeof(std::atomic<int>), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) cannot_start_workers();
  return {new (memory) std::atomic<int>(0), [](std::atomic<int>* counter) { munmap(counter, sizeof *counter); }};
}

/// Leaves through _exit, so that nothing of the parent's is flushed or destroyed twice.
[[noreturn]] void take_jobs(const ParallelJobs& jobs, std::atomic<int>& next, const Descriptor& pipe, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    while (getppid() == parent) {
      Answer answer{.job = next++};
      if (answer.job >= jobs.count) break;
      answer.size = jobs.run(answer.job).copy(answer.bytes.data(), answer.bytes.size());
      if (!pipe.write_all({reinterpret_cast<const char*>(&answer), sizeof answer})) break;
    }
  } catch (...) {
    _exit(1);
  }
  _exit(0);
}

/// Ends whichever of its processes still run when it goes.
struct Workers {
  Workers() = default;
  Workers(const Workers&) = delete;
  Workers(Workers&&) = delete;
  Workers& operator=(const Workers&) = delete;
  Workers& operator=(Workers&&) = delete;
  ~Workers() {
    for (const pid_t process : processes) {
      if (!finished) kill(process, SIGKILL);
      while (waitpid(process, nullptr, 0) < 0 && errno == EINTR) {
      }
    }
  }

  std::vector<pid_t> processes;
  bool finished = false;
};

/// False if the deadline came first.
bool collect_answers(const ParallelJobs& jobs, const Descriptor& pipe, const Deadline& deadline) {
  constexpr int look_at_clock_ms = 10;
  while (!has_passed(deadline)) {
    pollfd waiting{.fd = pipe.number(), .events = POLLIN};
    if (poll(&waiting, 1, deadline ? look_at_clock_ms : -1) <= 0) continue;
    Answer answer;
    const ssize_t size = read(pipe.number(), &answer, sizeof answer);
    if (size == 0) return true;
    if (size == sizeof answer) jobs.collect(answer.job, {answer.bytes.data(), answer.size});
  }
  return false;
}

}  // namespace

void run_in_parallel(const ParallelJobs& jobs, int workers, const Deadline& deadline) {
  const auto next = shared_counter();
  const pid_t parent = getpid();
  // A further round is needed only if every worker died.
  while (*next < jobs.count && !has_passed(deadline)) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start_workers();
    const Descriptor from_workers(ends[0]);
    Descriptor to_parent(ends[1]);
    Workers started;
    for (int left = std::min(workers, jobs.count - *next); left > 0; --left) {
      const pid_t child = fork();
      if (child < 0 && started.processes.empty()) cannot_start_workers();
      if (child < 0) break;
      if (child == 0) take_jobs(jobs, *next, to_parent, parent);
      started.processes.push_back(child);
    }
    to_parent.close();
    started.finished = collect_answers(jobs, from_workers, deadline);
  }
}

}  // namespace gputwin::study
