#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

namespace gputwin::cli {
namespace {

constexpr std::size_t width = 40;
constexpr std::size_t line_width = width + 7;

}  // namespace

ProgressBar::~ProgressBar() {
  if (shown_) log_ << '\r' << std::string(line_width, ' ') << '\r' << std::flush;
}

void ProgressBar::show(double done) {
  if (!on_terminal_ || Clock::now() < next_) return;
  next_ = Clock::now() + std::chrono::milliseconds(100);
  shown_ = true;
  log_ << fmt::format("\r[{:<{}}] {:3.0f}%", std::string(static_cast<std::size_t>(done * width), '#'), width,
                      100 * done)
       << std::flush;
}

bool is_terminal(const std::ostream& log) { return &log == &std::cerr && isatty(STDERR_FILENO) == 1; }

}  // namespace gputwin::cli
