#include "real/cpu/mpi_network.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

#include "real/cpu/ring.hpp"
#include "real/cpu/sweeps.hpp"
#include "real/device/numbers.hpp"
#include "real/failure.hpp"

namespace gputwin::real {
namespace {

/// A chunk stays below Open MPI's eager limit for TCP. Larger messages wait for a reply, which on a busy link queues
/// behind the data that goes the other way, and halves the rate.
constexpr std::size_t chunk_bytes = std::size_t{60} << 10U;

void check(int status, std::string_view call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw RunFailure(fmt::format("{} failed: {}", call, text.data()));
}

void add_terms(const Round::Receive& arrived, Precision precision) {
  if (arrived.terms == nullptr) return;
  if (precision == Precision::fp32) {
    add_to(reinterpret_cast<float*>(arrived.data), reinterpret_cast<const float*>(arrived.terms),
           arrived.bytes / sizeof(float));
    return;
  }
  for (std::size_t at = 0; at < arrived.bytes; at += width_of(precision)) {
    store_number(load_number(arrived.data + at, precision) + load_number(arrived.terms + at, precision), precision,
                 arrived.data + at);
  }
}

/// The thread that runs the kernels shares this with the one that moves the transfers.
struct Shared {
  Marks& marks;
  std::mutex mutex;
  std::condition_variable changed;
  int under_way = 0;
};

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(Group group, int position, int tag, Shared& shared)
      : Communicator(position, static_cast<int>(group.size())), group_(std::move(group)), tag_(tag), shared_(shared) {}

  Flight start(const Transfer& transfer) override {
    const Flight flight{shared_.marks.add(), shared_.marks.add()};
    const std::scoped_lock lock(shared_.mutex);
    queue_.push_back({flight, transfer.precision, rounds_of(transfer, position(), size())});
    ++shared_.under_way;
    if (queue_.size() == 1) next_round();
    shared_.changed.notify_one();
    return flight;
  }

  /// The caller holds the lock. Returns whether anything happened.
  bool drive() {
    if (queue_.empty()) return false;
    const std::size_t before = sends_.size() + receives_.size();
    while (!receives_.empty() && done(receives_.front().first)) {
      add_terms(receives_.front().second, queue_.front().precision);
      receives_.pop_front();
    }
    while (!sends_.empty() && done(sends_.front())) sends_.pop_front();
    if (!sends_.empty() || !receives_.empty()) return sends_.size() + receives_.size() < before;
    next_round();
    return true;
  }

 private:
  struct Queued {
    Flight flight;
    Precision precision = Precision::fp32;
    std::vector<Round> rounds;
    std::size_t posted = 0;
  };

  static bool done(MPI_Request& request) {
    int flag = 0;
    check(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), "MPI_Test");
    return flag != 0;
  }

  void next_round() {
    if (queue_.front().posted == queue_.front().rounds.size()) {
      shared_.marks.reach(queue_.front().flight.end);
      queue_.pop_front();
      --shared_.under_way;
      if (queue_.empty()) return;
    }
    Queued& current = queue_.front();
    if (current.posted == 0) shared_.marks.reach(current.flight.begin);
    post(current.rounds[current.posted]);
    ++current.posted;
  }

  void post(const Round& round) {
    for (const Round::Receive& whole : round.receives) {
      for (std::size_t at = 0; at < whole.bytes; at += chunk_bytes) {
        const Round::Receive chunk{whole.peer, whole.data + at, std::min(chunk_bytes, whole.bytes - at),
                                   whole.terms == nullptr ? nullptr : whole.terms + at};
        receives_.emplace_back(MPI_REQUEST_NULL, chunk);
        check(MPI_Irecv(chunk.data, static_cast<int>(chunk.bytes), MPI_BYTE, group_[chunk.peer], tag_, MPI_COMM_WORLD,
                        &receives_.back().first),
              "MPI_Irecv");
      }
    }
    for (const Round::Send& whole : round.sends) {
      for (std::size_t at = 0; at < whole.bytes; at += chunk_bytes) {
        sends_.emplace_back();
        check(MPI_Isend(whole.data + at, static_cast<int>(std::min(chunk_bytes, whole.bytes - at)), MPI_BYTE,
                        group_[whole.peer], tag_, MPI_COMM_WORLD, &sends_.back()),
              "MPI_Isend");
      }
    }
  }

  Group group_;
  int tag_;
  Shared& shared_;
  std::deque<Queued> queue_;
  /// These requests belong to the round under way.
  std::deque<MPI_Request> sends_;
  std::deque<std::pair<MPI_Request, Round::Receive>> receives_;
};

class Network final : public MpiNetwork {
 public:
  Network(Identity identity, Marks& marks, Heartbeat& heartbeat)
      : rank_(identity.rank), heartbeat_(heartbeat), shared_{marks} {
    int threading = 0;
    Identity own;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading), "MPI_Init_thread");
    check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(MPI_COMM_WORLD, &own.rank), "MPI_Comm_rank");
    check(MPI_Comm_size(MPI_COMM_WORLD, &own.ranks), "MPI_Comm_size");
    if (threading < MPI_THREAD_SERIALIZED) throw MissingComponent("this MPI does not allow threads; use Open MPI");
    if (own.rank != identity.rank || own.ranks != identity.ranks) {
      throw MissingComponent(fmt::format("MPI sees {} of the {} ranks; use this MPI's own mpirun, or srun --mpi=pmix",
                                         own.ranks, identity.ranks));
    }
    mover_ = std::thread([this] { move_in_background(); });
  }

  ~Network() override { stop(); }

  Communicator* join(const Group& group) override {
    const int tag = tags_;
    ++tags_;
    const auto own = std::ranges::find(group, rank_);
    if (own == group.end()) return nullptr;
    const std::scoped_lock lock(shared_.mutex);
    return &communicators_.emplace_back(group, static_cast<int>(own - group.begin()), tag, shared_);
  }

  void drive_until(Mark mark) override {
    // A short wait is spun out for its latency. A long one leaves the core to whoever it waits for.
    constexpr Seconds spinning = microseconds(500);
    for (Stopwatch quiet; !shared_.marks.reached(mark);) {
      std::unique_lock lock(shared_.mutex);
      if (failure_) std::rethrow_exception(failure_);
      if (drive()) quiet.restart();
      lock.unlock();
      heartbeat_.wait();
      if (quiet.elapsed() > spinning) sleep_for(microseconds(20));
    }
  }

  void close() override {
    stop();
    check(MPI_Finalize(), "MPI_Finalize");
  }

 private:
  bool drive() {
    bool moved = false;
    for (MpiCommunicator& communicator : communicators_) moved = communicator.drive() || moved;
    if (moved) heartbeat_.advance();
    return moved;
  }

  void move_in_background() {
    std::unique_lock lock(shared_.mutex);
    try {
      while (!stopping_) {
        if (!shared_.changed.wait_for(lock, std::chrono::milliseconds(2),
                                      [this] { return stopping_ || shared_.under_way > 0; })) {
          // MPI may still owe a peer the acknowledgement of a transfer that is over here, and sends it only when
          // called.
          int arrived = 0;
          check(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE), "MPI_Iprobe");
          continue;
        }
        lock.unlock();
        sleep_for(microseconds(200));
        lock.lock();
        while (drive()) {
        }
      }
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }

  void stop() {
    {
      const std::scoped_lock lock(shared_.mutex);
      stopping_ = true;
    }
    shared_.changed.notify_one();
    if (mover_.joinable()) mover_.join();
  }

  int rank_;
  Heartbeat& heartbeat_;
  Shared shared_;
  int tags_ = 0;
  std::list<MpiCommunicator> communicators_;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::thread mover_;
};

}  // namespace

std::unique_ptr<MpiNetwork> open_mpi_network(Identity identity, Marks& marks, Heartbeat& heartbeat) {
  return std::make_unique<Network>(identity, marks, heartbeat);
}

std::string mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check(MPI_Get_library_version(text.data(), &length), "MPI_Get_library_version");
  const std::string whole = text.data();
  return whole.substr(0, whole.find_first_of(",\n"));
}

}  // namespace gputwin::real
