#include "sim/training/cursor.hpp"

namespace gputwin::sim {
namespace {

using Step = Cursor::Step;

Step step_of(const Work& work) { return {.kind = Step::Kind::work, .work = &work}; }
Step step_of(const Start& start) { return {.kind = Step::Kind::start, .start = start}; }
Step step_of(const Wait& wait) { return {.kind = Step::Kind::wait, .wait = wait}; }

template <class... Ops>
Step step_of(const std::variant<Ops...>& op) {
  return std::visit([](const auto& held) { return step_of(held); }, op);
}

}  // namespace

Step Cursor::next() {
  static const std::vector<TimedOp> no_body;
  while (call_ >= 0 && segment_ < routine().segments.size()) {
    const Segment& segment = routine().segments[segment_];
    const std::vector<TimedOp>& body = segment.body ? worker_->bodies[*segment.body] : no_body;
    std::size_t op = op_;
    ++op_;
    if (op < segment.before.size()) return step_of(segment.before[op]);
    op -= segment.before.size();
    if (op < body.size()) {
      Step step = step_of(body[op]);
      if (segment.before.empty() && segment.after.empty() && body.size() == 1) {
        step.repeat = segment.repeat;
        lap_ = segment.repeat - 1;
      }
      return step;
    }
    op -= body.size();
    if (op < segment.after.size()) return step_of(segment.after[op]);
    op_ = 0;
    ++lap_;
    if (lap_ == segment.repeat) {
      lap_ = 0;
      ++segment_;
    }
  }
  if (call_ + 1 == std::ssize(worker_->role->calls)) return {};
  ++call_;
  segment_ = 0;
  return {.kind = Step::Kind::call};
}

}  // namespace gputwin::sim
