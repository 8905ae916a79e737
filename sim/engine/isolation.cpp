#include "sim/engine/isolation.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <optional>
#include <system_error>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"

namespace gputwin::sim {
namespace {

constexpr int threw = 1;
constexpr int could_not_answer = 2;

[[noreturn]] void cannot_start() {
  throw SimulationError("cannot start a process for the simulation: " + std::generic_category().message(errno));
}

/// SimGrid flushes the standard streams, which would print again whatever the parent had not yet written.
pid_t fork_flushed() {
  static_cast<void>(std::fflush(nullptr));
  return fork();
}

/// Leaves through _exit, so that nothing of the parent's is flushed or destroyed twice.
[[noreturn]] void answer(const std::function<std::string()>& job, const Descriptor& pipe, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(could_not_answer);
  try {
    _exit(pipe.write_all(job()) ? 0 : could_not_answer);
  } catch (const std::exception& error) {
    _exit(pipe.write_all(error.what()) ? threw : could_not_answer);
  } catch (...) {
    _exit(could_not_answer);
  }
}

/// Moves all the bytes through `send` or `recv`. False once the other side is gone.
template <class Byte, class Move>
bool move_all(Byte* bytes, std::size_t count, Move move) {
  while (count > 0) {
    const ssize_t moved = move(bytes, count);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes += moved;
    count -= static_cast<std::size_t>(moved);
  }
  return true;
}

bool send_message(int socket, const std::string& message) {
  std::string framed;
  pack(framed, message.size());
  framed += message;
  return move_all(framed.data(), framed.size(),
                  [&](const char* bytes, std::size_t count) { return send(socket, bytes, count, MSG_NOSIGNAL); });
}

std::optional<std::string> receive_message(int socket) {
  const auto receive = [&](char* bytes, std::size_t count) { return recv(socket, bytes, count, 0); };
  std::size_t size = 0;
  if (!move_all(reinterpret_cast<char*>(&size), sizeof size, receive)) return std::nullopt;
  std::string message(size, '\0');
  return move_all(message.data(), size, receive) ? std::optional(std::move(message)) : std::nullopt;
}

[[noreturn]] void serve(const std::function<std::string(std::string_view)>& answer, int socket) {
  try {
    for (;;) {
      const auto question = receive_message(socket);
      if (!question || !send_message(socket, answer(*question))) _exit(0);
    }
  } catch (...) {
    _exit(threw);
  }
}

}  // namespace

std::string run_isolated(const std::function<std::string()>& job) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) cannot_start();
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork_flushed();
  if (child < 0) cannot_start();
  if (child == 0) answer(job, to_parent, parent);
  to_parent.close();
  std::string bytes;
  const bool complete = from_child.read_all(bytes);
  if (!complete) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) {
    throw SimulationError(fmt::format("the simulation was ended by signal {}{}", WTERMSIG(status),
                                      WTERMSIG(status) == SIGKILL ? "; it may have run out of memory" : ""));
  }
  if (WEXITSTATUS(status) == threw) throw SimulationError(bytes);
  if (WEXITSTATUS(status) != 0 || bytes.empty()) throw SimulationError("the simulation ended without an answer");
  return bytes;
}

IsolatedServer::IsolatedServer(const std::function<std::string(std::string_view)>& answer) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) cannot_start();
  const Descriptor far_end(ends[1]);
  socket_ = ends[0];
  child_ = fork_flushed();
  if (child_ <= 0) close(socket_);
  if (child_ < 0) cannot_start();
  if (child_ == 0) serve(answer, far_end.number());
}

IsolatedServer::~IsolatedServer() {
  // Later children may hold the socket too, so closing it might not end this one.
  shutdown(socket_, SHUT_RDWR);
  close(socket_);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string IsolatedServer::ask(const std::string& question) const {
  auto answer = send_message(socket_, question) ? receive_message(socket_) : std::nullopt;
  if (!answer) throw SimulationError("the simulation ended without an answer");
  return *std::move(answer);
}

}  // namespace gputwin::sim
