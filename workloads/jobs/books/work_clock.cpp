#include "workloads/jobs/books/work_clock.hpp"

#include <algorithm>
#include <cmath>

namespace gputwin::inline workloads {

Seconds WorkClock::ran_by(Seconds now) const { return ran_ + std::max(Seconds(), now - resumes_); }

double WorkClock::checkpoints_in(Seconds ran) const {
  return checkpoint_ ? std::floor(ran / (checkpoint_->interval + checkpoint_->cost)) : 0;
}

Seconds WorkClock::productive(Seconds ran) const {
  if (!checkpoint_) return ran;
  const double done = checkpoints_in(ran);
  return std::min(ran - checkpoint_->cost * done, checkpoint_->interval * (done + 1));
}

Seconds WorkClock::remaining(Seconds now) const {
  return std::max(Seconds(), remaining_ - (productive(ran_by(now)) - productive(ran_)) * speed_);
}

Seconds WorkClock::when_left(Seconds work) const {
  if (remaining_ <= work) return resumes_;
  if (speed_ <= 0) return Seconds::unlimited();
  const Seconds needed = (remaining_ - work) / speed_;
  if (!checkpoint_) return resumes_ + needed;
  const Seconds total = productive(ran_) + needed;
  // Work that ends just as a checkpoint is due needs none.
  const double checkpoints = std::max(0.0, std::ceil(total / checkpoint_->interval - 1e-9) - 1);
  return resumes_ + std::max(Seconds(), total + checkpoint_->cost * checkpoints - ran_);
}

void WorkClock::advance(Seconds now) {
  const Seconds ran = ran_by(now);
  if (const double done = checkpoints_in(ran); checkpoint_ && done > checkpoints_in(ran_)) {
    saved_ = remaining_ - (checkpoint_->interval * done - productive(ran_)) * speed_;
  }
  remaining_ = remaining(now);
  ran_ = ran;
  resumes_ = std::max(resumes_, now);
}

void WorkClock::start(Seconds now) {
  set_speed(now, 0);
  resumes_ = now;
  ran_ = {};
  saved_ = remaining_;
}

void WorkClock::set_speed(Seconds now, double speed) {
  advance(now);
  speed_ = speed;
}

void WorkClock::pause(Seconds now, Seconds length) {
  advance(now);
  resumes_ += length;
}

void WorkClock::reach(Seconds now, Seconds remaining) {
  advance(now);
  remaining_ = remaining;
}

Seconds WorkClock::roll_back(Seconds now) {
  set_speed(now, 0);
  remaining_ = saved_;
  return checkpoint_ ? ran_ - (checkpoint_->interval + checkpoint_->cost) * checkpoints_in(ran_) : ran_;
}

}  // namespace gputwin::inline workloads
