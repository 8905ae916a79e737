#include "base/process/parallel.hpp"

#include <poll.h>

#include <list>
#include <vector>

#include "base/error.hpp"
#include "base/process/isolation.hpp"

namespace gputwin::inline base {
namespace {

class WorkerPool {
 public:
  explicit WorkerPool(const ParallelJobs& jobs) : jobs_(jobs) {}

  [[nodiscard]] bool finished() const { return workers_.empty() && next_job_ >= jobs_.count; }

  /// Starts workers, which also replaces those that died. It makes do with fewer if the system allows no more.
  void fill(int size) {
    const auto run = [this](std::string_view question) {
      int job = 0;
      unpack(question, job);
      return jobs_.run(job);
    };
    try {
      while (std::ssize(workers_) < size && next_job_ < jobs_.count) assign_next(workers_.emplace_back(run));
    } catch (const SimulationError&) {
      if (workers_.empty()) throw;
    }
  }

  void collect_answers(int timeout_ms) {
    std::vector<pollfd> sockets;
    for (const BusyWorker& worker : workers_) sockets.push_back({.fd = worker.server.descriptor(), .events = POLLIN});
    if (poll(sockets.data(), sockets.size(), timeout_ms) <= 0) return;
    auto worker = workers_.begin();
    for (const pollfd& socket : sockets) {
      const bool stays = socket.revents == 0 || collect_from(*worker);
      worker = stays ? std::next(worker) : workers_.erase(worker);
    }
  }

 private:
  struct BusyWorker {
    explicit BusyWorker(const IsolatedServer::Answerer& run) : server(run) {}

    IsolatedServer server;
    int job = 0;
  };

  void assign_next(BusyWorker& worker) {
    worker.job = next_job_;
    ++next_job_;
    std::string question;
    pack(question, worker.job);
    worker.server.send(question);
  }

  /// Gives false if the worker has died or no job is left for it.
  bool collect_from(BusyWorker& worker) {
    const std::optional<std::string> answer = worker.server.receive();
    if (!answer) return false;
    jobs_.collect(worker.job, *answer);
    if (next_job_ >= jobs_.count) return false;
    assign_next(worker);
    return true;
  }

  const ParallelJobs& jobs_;
  std::list<BusyWorker> workers_;
  int next_job_ = 0;
};

}  // namespace

void run_in_parallel(const ParallelJobs& jobs, int workers, const Deadline& deadline) {
  constexpr int look_at_clock_ms = 10;
  WorkerPool pool(jobs);
  while (!pool.finished() && !has_passed(deadline)) {
    pool.fill(workers);
    pool.collect_answers(deadline ? look_at_clock_ms : -1);
  }
}

}  // namespace gputwin::inline base
