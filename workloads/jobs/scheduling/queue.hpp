#pragma once

#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "workloads/jobs/scheduling/demand.hpp"

namespace gputwin::inline workloads {

/// Keeps waiting jobs in lanes of equal demand. When one job of a lane does not fit none does, so a walk over thousands
/// of jobs looks at a few of each lane.
class Queue {
 public:
  /// The lower key goes first.
  using Key = std::pair<double, JobId>;

  struct Entry {
    JobId job = 0;
    /// This orders the job within its lane.
    double rank = 0;
    /// The job is expected to run for at least this time.
    Seconds estimate;
  };

  /// Jobs whose order may change over time must differ in `cohort`.
  void add(const Entry& entry, const Demand& demand, int cohort = 0);
  void remove(const Entry& entry, const Demand& demand, int cohort = 0);
  [[nodiscard]] bool empty() const { return lanes_.empty(); }

 private:
  struct Lane {
    std::map<Key, Seconds> by_rank;
    std::set<std::pair<Seconds, Key>> by_estimate;
  };
  using Lanes = std::map<std::pair<Demand, int>, Lane>;

 public:
  /// Visits the jobs in order. Each step moves past the current job in one of four ways.
  class Walk {
   public:
    /// `order` merges the lanes, and must agree with the ranks within each. By default it is the rank.
    explicit Walk(Queue& queue, std::function<double(JobId)> order = {});

    [[nodiscard]] bool done() const { return cursors_.empty(); }
    [[nodiscard]] const Key& key() const { return cursors_.front().order; }
    [[nodiscard]] JobId job() const { return key().second; }

    void remove();
    void skip();
    void skip_lane();
    /// Moves on to the lane's next job whose estimate is within `window`.
    void skip_longer_than(Seconds window);

   private:
    using Position = std::map<Key, Seconds>::iterator;
    struct Cursor {
      Key order;
      Lanes::iterator lane;
      Position position;

      bool operator>(const Cursor& other) const { return order > other.order; }
    };

    Cursor pop();
    void push(Lanes::iterator lane, Position position);

    Queue& queue_;
    std::function<double(JobId)> order_;
    /// The cursors form a heap.
    std::vector<Cursor> cursors_;
  };

 private:
  Lanes lanes_;
};

}  // namespace gputwin::inline workloads
