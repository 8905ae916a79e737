#pragma once

#include <optional>

#include "workloads/training/checkpoint.hpp"

namespace gputwin::inline workloads {

/// Follows the work that a job has left, as its speed changes and it pauses for checkpoints.
class WorkClock {
 public:
  WorkClock(Seconds work, const std::optional<Checkpoint>& checkpoint)
      : checkpoint_(checkpoint), remaining_(work), saved_(work) {}

  /// Begins a run, at no speed, with all work so far saved.
  void start(Seconds now);
  void set_speed(Seconds now, double speed);
  /// No work is done for so much longer.
  void pause(Seconds now, Seconds length);
  /// Puts right the rounding of a moment that `when_left` gave.
  void reach(Seconds now, Seconds remaining);
  /// Goes back to the last checkpoint, and returns the running time that this undoes.
  Seconds roll_back(Seconds now);

  [[nodiscard]] bool paused(Seconds now) const { return now < resumes_; }
  [[nodiscard]] Seconds remaining(Seconds now) const;
  /// Says when only so much will be left, at the present speed.
  [[nodiscard]] Seconds when_left(Seconds work) const;

 private:
  void advance(Seconds now);
  [[nodiscard]] Seconds ran_by(Seconds now) const;
  [[nodiscard]] double checkpoints_in(Seconds ran) const;
  /// A run alternates between an interval of work and a checkpoint. Gives a running time less its checkpoints.
  [[nodiscard]] Seconds productive(Seconds ran) const;

  std::optional<Checkpoint> checkpoint_;
  /// `remaining_` and `ran_` are as of `resumes_`, which is in the future during a pause.
  Seconds resumes_;
  Seconds remaining_;
  Seconds ran_;
  Seconds saved_;
  double speed_ = 0;
};

}  // namespace gputwin::inline workloads
