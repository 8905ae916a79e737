#include "real/launch/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>
#include <system_error>

#include "real/failure.hpp"
#include "real/stopwatch.hpp"

namespace gputwin::real {
namespace {

constexpr std::array interrupts{SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t noted_signal = 0;

/// What /proc says of a process after its name: its state, its parent, and so on.
std::vector<std::string> status_of_process(const std::filesystem::path& folder) {
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line);
  std::istringstream words(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(words), {}};
}

constexpr std::size_t parent_field = 1;
constexpr std::size_t start_field = 19;

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::multimap<std::string, Descendant> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::vector<std::string> status = status_of_process(entry->path());
    if (status.size() > start_field)
      children.emplace(status[parent_field], Descendant{std::stoi(name), status[start_field]});
  }
  std::vector<Descendant> found{{ancestor}};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(std::to_string(found[next].pid))) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

void signal_each(const std::vector<Descendant>& descendants, int number) {
  for (const auto& [pid, started] : descendants) {
    const std::vector<std::string> status = status_of_process(fmt::format("/proc/{}", pid));
    if (status.size() > start_field && status[start_field] == started) kill(pid, number);
  }
}

bool redirect(const Command& command) {
  if (command.log.empty()) return !command.prints_to_errors || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
  const int log = open(command.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  return dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0;
}

bool prepare_child(const Command& command) {
  setpgid(0, 0);
  for (const int number : interrupts) static_cast<void>(std::signal(number, SIG_DFL));
  return redirect(command) && (command.folder.empty() || chdir(command.folder.c_str()) == 0);
}

}  // namespace

std::string Ending::text() const {
  return signal != 0 ? fmt::format("was killed by signal {} ({})", signal, strsignal(signal))
                     : fmt::format("exited with status {}", status);
}

Process::Process(const Command& command)
    : pid_(start_program(command.words, command.environment, SIGKILL, [&] { return prepare_child(command); })) {
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  // Both sides make the group, so that it exists whichever runs first.
  setpgid(pid_, pid_);
}

Process::~Process() {
  // A process stuck in a driver may outlast SIGKILL, and must not hold this one up for ever.
  constexpr Seconds patience(10);
  signal_all(SIGKILL);
  wait(patience);
}

std::optional<Ending> Process::ending() {
  while (!ending_) {
    siginfo_t change{};
    // Until it is reaped, its number cannot be given to another group.
    if (waitid(P_PID, pid_, &change, WEXITED | WSTOPPED | WCONTINUED | WNOHANG | WNOWAIT) != 0 || change.si_pid == 0)
      break;
    if (change.si_code == CLD_STOPPED || change.si_code == CLD_CONTINUED) {
      suspended_ = change.si_code == CLD_STOPPED;
      waitid(P_PID, pid_, &change, (suspended_ ? WSTOPPED : WCONTINUED) | WNOHANG);
      continue;
    }
    signal(SIGKILL);
    signal_each(doomed_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    ending_ = change.si_code == CLD_EXITED ? Ending{.status = change.si_status} : Ending{.signal = change.si_status};
  }
  return ending_;
}

void Process::signal(int number) const {
  if (!ending_) kill(-pid_, number);
}

void Process::signal_all(int number) const {
  if (ending_) return;
  const std::vector<Descendant> descendants = descendants_of(pid_);
  signal(number);
  signal_each(descendants, number);
}

void Process::terminate() {
  if (ending_) return;
  doomed_ = descendants_of(pid_);
  signal(SIGTERM);
  signal(SIGCONT);
  signal_each(doomed_, SIGCONT);
}

std::optional<Ending> Process::wait(Seconds patience) {
  const Stopwatch watch;
  while (!ending() && watch.elapsed() < patience) sleep_for(microseconds(2000));
  return ending_;
}

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

bool is_on_path(std::string_view program) {
  std::istringstream folders(environment_variable("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (access((std::filesystem::path(folder) / program).c_str(), X_OK) == 0) return true;
  }
  return false;
}

void note_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int number) { noted_signal = number; };
  action.sa_flags = SA_RESTART;
  for (const int number : interrupts) {
    struct sigaction before{};
    sigaction(number, nullptr, &before);
    // Under nohup a hang-up stays ignored.
    if (number != SIGHUP || before.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);
  }
}

bool interrupted() { return noted_signal != 0; }

void check_interrupt() {
  if (interrupted()) throw RunFailure("the run was interrupted", exit_status::signalled + noted_signal);
}

}  // namespace gputwin::real
