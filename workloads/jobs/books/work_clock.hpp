#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "workloads/training/checkpoint.hpp"

namespace gputwin::inline workloads {

/// Follows the work that a job has left, as its speed changes and it pauses for checkpoints.
class WorkClock {
 public:
  WorkClock(Seconds work, const std::optional<Checkpoint>& checkpoint)
      : checkpoint_(checkpoint), remaining_(work), saved_(work) {}

  /// Begins a run, at no speed, with all work so far saved.
  void start(Seconds now) {
    set_speed(now, 0);
    resumes_ = now;
    ran_ = {};
    saved_ = remaining_;
  }

  void set_speed(Seconds now, double speed) {
    advance(now);
    speed_ = speed;
  }

  /// No work is done for so much longer.
  void pause(Seconds now, Seconds length) {
    advance(now);
    resumes_ += length;
  }

  /// Puts right the rounding of a moment that `when_left` gave.
  void reach(Seconds now, Seconds remaining) {
    advance(now);
    remaining_ = remaining;
  }

  /// Goes back to the last checkpoint, and returns the running time that this undoes.
  Seconds roll_back(Seconds now) {
    set_speed(now, 0);
    remaining_ = saved_;
    return checkpoint_ ? ran_ - (checkpoint_->interval + checkpoint_->cost) * checkpoints_in(ran_) : ran_;
  }

  [[nodiscard]] bool paused(Seconds now) const { return now < resumes_; }

  [[nodiscard]] Seconds remaining(Seconds now) const {
    return std::max(Seconds(), remaining_ - (productive(ran_by(now)) - productive(ran_)) * speed_);
  }

  /// Says when only so much will be left, at the present speed.
  [[nodiscard]] Seconds when_left(Seconds work) const {
    if (remaining_ <= work) return resumes_;
    if (speed_ <= 0) return Seconds::unlimited();
    const Seconds needed = (remaining_ - work) / speed_;
    if (!checkpoint_) return resumes_ + needed;
    const Seconds total = productive(ran_) + needed;
    // Work that ends just as a checkpoint is due needs none.
    const double checkpoints = std::max(0.0, std::ceil(total / checkpoint_->interval - 1e-9) - 1);
    return resumes_ + std::max(Seconds(), total + checkpoint_->cost * checkpoints - ran_);
  }

 private:
  void advance(Seconds now) {
    const Seconds ran = ran_by(now);
    if (const double done = checkpoints_in(ran); checkpoint_ && done > checkpoints_in(ran_)) {
      saved_ = remaining_ - (checkpoint_->interval * done - productive(ran_)) * speed_;
    }
    remaining_ = remaining(now);
    ran_ = ran;
    resumes_ = std::max(resumes_, now);
  }

  [[nodiscard]] Seconds ran_by(Seconds now) const { return ran_ + std::max(Seconds(), now - resumes_); }

  [[nodiscard]] double checkpoints_in(Seconds ran) const {
    return checkpoint_ ? std::floor(ran / (checkpoint_->interval + checkpoint_->cost)) : 0;
  }

  /// A run alternates between an interval of work and a checkpoint. Gives a running time less its checkpoints.
  [[nodiscard]] Seconds productive(Seconds ran) const {
    if (!checkpoint_) return ran;
    const double done = checkpoints_in(ran);
    return std::min(ran - checkpoint_->cost * done, checkpoint_->interval * (done + 1));
  }

  std::optional<Checkpoint> checkpoint_;
  /// `remaining_` and `ran_` are as of `resumes_`, which is in the future during a pause.
  Seconds resumes_;
  Seconds remaining_;
  Seconds ran_;
  Seconds saved_;
  double speed_ = 0;
};

}  // namespace gputwin::inline workloads
