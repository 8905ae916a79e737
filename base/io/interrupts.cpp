#include "base/io/interrupts.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace gputwin::inline base {
namespace {

std::atomic<int> holds = 0;
std::atomic<int> waiting_signal = 0;
std::atomic<int> noted_signal = 0;
Transient* newest = nullptr;

void end_by(int signal) {
  Transient::remove_all();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

void on_signal(int signal) {
  waiting_signal = signal;
  if (holds == 0) end_by(signal);
}

}  // namespace

Uninterrupted::Uninterrupted() {
  ++holds;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) {
    if (struct sigaction now{}; sigaction(signal, nullptr, &now) == 0 && now.sa_handler == SIG_DFL)
      static_cast<void>(std::signal(signal, on_signal));
  }
}

Uninterrupted::~Uninterrupted() {
  --holds;
  if (holds == 0 && waiting_signal != 0) end_by(waiting_signal);
}

Transient::Transient(std::string path) : path_(std::move(path)), owner_(getpid()), older_(newest) {
  const Uninterrupted uninterrupted;
  newest = this;
}

Transient::~Transient() {
  const Uninterrupted uninterrupted;
  remove();
  Transient** link = &newest;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
}

void Transient::remove_all() {
  for (const Transient* transient = newest; transient != nullptr; transient = transient->older_) transient->remove();
}

void Transient::remove() const {
  if (owner_ == getpid() && unlink(path_.c_str()) != 0) rmdir(path_.c_str());
}

void note_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int signal) { noted_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    // Under nohup a hang-up stays ignored.
    if (signal != SIGHUP || before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
}

int noted_interrupt() { return noted_signal; }

}  // namespace gputwin::inline base
