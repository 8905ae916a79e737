#include "base/process/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "base/io/descriptor.hpp"
#include "base/process/isolation.hpp"
#include "base/stopwatch.hpp"

namespace gputwin::inline base {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

/// An empty name leaves the stream as it is.
bool redirect(int stream, const std::string& file, int flags) {
  return file.empty() || dup2(open(file.c_str(), flags | O_CLOEXEC, 0666), stream) == stream;
}

bool set_folder_and_streams(const Command& command) {
  constexpr int append = O_WRONLY | O_CREAT | O_APPEND;
  constexpr int replace = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW;
  if (!redirect(STDIN_FILENO, "/dev/null", O_RDONLY) || !redirect(STDERR_FILENO, command.log, append)) return false;
  if (!command.folder.empty() && chdir(command.folder.c_str()) != 0) return false;
  if (!redirect(STDERR_FILENO, command.error_file, replace)) return false;
  if (command.prints_to_errors || !command.log.empty()) return dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
  return redirect(STDOUT_FILENO, command.output_file, replace);
}

/// Gives the fields of /proc/PID/stat that follow the name: the state, the parent, and so on.
std::vector<std::string> status_of_process(pid_t process) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), line);
  std::istringstream words(line.substr(line.rfind(')') + 1));
  return {std::istream_iterator<std::string>(words), {}};
}

constexpr std::size_t parent_field = 1;
constexpr std::size_t start_field = 19;

/// A process's number may be reused, but not with the same start time.
struct Descendant {
  pid_t pid = 0;
  std::string started;
};

std::vector<Descendant> descendants_of(pid_t ancestor) {
  std::multimap<std::string, Descendant> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::vector<std::string> status = status_of_process(std::stoi(name));
    if (status.size() > start_field)
      children.emplace(status[parent_field], Descendant{std::stoi(name), status[start_field]});
  }
  std::vector<Descendant> found{{ancestor}};
  for (std::size_t next = 0; next < found.size(); ++next) {
    while (const auto child = children.extract(std::to_string(found[next].pid))) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

/// Signals every process below this one, whatever group or session it is in.
void signal_descendants(pid_t ancestor, int signal) {
  for (const auto& [pid, started] : descendants_of(ancestor)) {
    const std::vector<std::string> status = status_of_process(pid);
    if (status.size() > start_field && status[start_field] == started) kill(pid, signal);
  }
}

bool is_stopped(pid_t process) {
  const std::vector<std::string> status = status_of_process(process);
  return !status.empty() && status.front() == "T";
}

sigset_t all_signals() {
  sigset_t all{};
  sigfillset(&all);
  return all;
}

/// Returns the program's status, or nothing if the parent dies first. Either event comes with a signal.
std::optional<int> await_program(pid_t program, pid_t parent) {
  const sigset_t all = all_signals();
  while (getppid() == parent) {
    int status = 0;
    for (pid_t ended = waitpid(-1, &status, WNOHANG); ended > 0; ended = waitpid(-1, &status, WNOHANG)) {
      if (ended == program) return status;
    }
    sigwaitinfo(&all, nullptr);
  }
  return std::nullopt;
}

/// Reaps the children that have ended, and says whether any is left.
bool has_children() {
  pid_t ended = waitpid(-1, nullptr, WNOHANG);
  while (ended > 0) ended = waitpid(-1, nullptr, WNOHANG);
  return ended == 0;
}

/// A process may fork while it is being killed, so this looks again. One that is stuck in a driver is given up.
void kill_descendants() {
  constexpr Seconds patience(5);
  for (const Stopwatch watch; has_children() && watch.elapsed() < patience;) {
    signal_descendants(getpid(), SIGKILL);
    sleep_for(Seconds(0.002));
  }
}

/// Raises the signal that ended the program, or else gives its exit status.
int end_as(int status) {
  if (WIFSIGNALED(status)) {
    // The program has left its own core dump.
    prctl(PR_SET_DUMPABLE, 0);
    static_cast<void>(std::signal(WTERMSIG(status), SIG_DFL));
    sigset_t others = all_signals();
    sigdelset(&others, WTERMSIG(status));
    sigprocmask(SIG_SETMASK, &others, nullptr);
    kill(getpid(), WTERMSIG(status));
  }
  return WEXITSTATUS(status);
}

pid_t start_in_own_group(const Command& command) {
  const pid_t program = start_program(command, SIGKILL, [] {
    setpgid(0, 0);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) static_cast<void>(std::signal(number, SIG_DFL));
    const sigset_t all = all_signals();
    sigprocmask(SIG_UNBLOCK, &all, nullptr);
  });
  // Both sides make the group, so that it exists whichever runs first.
  setpgid(program, program);
  return program;
}

int run_reaper(const Command& command, pid_t parent, const Descriptor& to_parent) {
  const sigset_t all = all_signals();
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // With a group and a name of its own, it outlives a kill that is aimed at its parent's.
  setpgid(0, 0);
  prctl(PR_SET_NAME, "reaper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const pid_t program = start_in_own_group(command);
  std::string answer;
  pack(answer, program);
  static_cast<void>(to_parent.write_all(answer));
  close_descriptors_but(to_parent.number());
  const std::optional<int> status = await_program(program, parent);
  kill_descendants();
  return end_as(status.value_or(0));
}

}  // namespace

pid_t start_program(const Command& command, int orphan_signal, const std::function<void()>& prepare) {
  Environment environment = command.environment;
  environment.merge(whole_environment());
  std::vector<std::string> assignments;
  for (const auto& [name, value] : environment) assignments.push_back(fmt::format("{}={}", name, value));
  std::vector<std::string> words = command.words;
  return fork_child(orphan_signal, [&] {
    if (prepare) prepare();
    const char* program = words.front().c_str();
    if (set_folder_and_streams(command)) execvpe(program, pointers_to(words).data(), pointers_to(assignments).data());
    std::perror(program);
    return cannot_start_status;
  });
}

int run_to_end(const Command& command, std::optional<Seconds> timeout, const std::stop_token& stop) {
  constexpr Seconds time_to_clean_up(10);
  Child program(start_program(command, SIGTERM));
  if (const auto ending = program.wait(timeout.value_or(Seconds::unlimited()), stop)) return ending->shell_status();
  program.signal(SIGTERM);
  program.wait(time_to_clean_up);
  return timed_out_status;
}

void become_program(std::vector<std::string> words) { execv(words.front().c_str(), pointers_to(words).data()); }

ProcessTree::ProcessTree(const Command& command) : reaper_(start(command)) {}

pid_t ProcessTree::start(const Command& command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse_to_start();
  const Descriptor from_reaper(ends[0]);
  Descriptor to_parent(ends[1]);
  const pid_t parent = getpid();
  const pid_t reaper = fork_child(SIGHUP, [&] { return run_reaper(command, parent, to_parent); });
  to_parent.close();
  std::string answer;
  if (!from_reaper.read_all(answer, sizeof program_) || answer.empty()) {
    Child(reaper).kill();
    errno = EAGAIN;
    refuse_to_start();
  }
  std::string_view bytes = answer;
  unpack(bytes, program_);
  return reaper;
}

ProcessTree::~ProcessTree() {
  // A process stuck in a driver may outlast SIGKILL, and must not hold this one up for ever.
  constexpr Seconds patience(10);
  signal_all(SIGKILL);
  wait(patience);
}

bool ProcessTree::suspended() const { return !reaper_.ended() && is_stopped(program_); }

void ProcessTree::signal(int number) const {
  if (!reaper_.ended()) kill(-program_, number);
}

void ProcessTree::signal_all(int number) const {
  signal(number);
  if (!reaper_.ended()) signal_descendants(reaper_.process(), number);
}

void ProcessTree::terminate() const {
  signal(SIGTERM);
  signal_all(SIGCONT);
}

}  // namespace gputwin::inline base
