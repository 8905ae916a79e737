#include "workloads/jobs/scheduling/queue.hpp"

#include <algorithm>

namespace gputwin::inline workloads {

void Queue::add(const Entry& entry, const Demand& demand, int cohort) {
  Lane& lane = lanes_[{demand, cohort}];
  const Key key{entry.rank, entry.job};
  lane.by_rank.emplace_hint(lane.by_rank.end(), key, entry.estimate);
  lane.by_estimate.emplace(entry.estimate, key);
}

void Queue::remove(const Entry& entry, const Demand& demand, int cohort) {
  Lane& lane = lanes_.at({demand, cohort});
  lane.by_rank.erase({entry.rank, entry.job});
  lane.by_estimate.erase({entry.estimate, {entry.rank, entry.job}});
  if (lane.by_rank.empty()) lanes_.erase({demand, cohort});
}

Queue::Walk::Walk(Queue& queue, std::function<double(JobId)> order) : queue_(queue), order_(std::move(order)) {
  cursors_.reserve(queue.lanes_.size());
  for (auto lane = queue.lanes_.begin(); lane != queue.lanes_.end(); ++lane) push(lane, lane->second.by_rank.begin());
}

void Queue::Walk::push(Lanes::iterator lane, Position position) {
  if (position == lane->second.by_rank.end()) return;
  const auto [rank, job] = position->first;
  cursors_.push_back({{order_ ? order_(job) : rank, job}, lane, position});
  std::ranges::push_heap(cursors_, std::greater<>());
}

Queue::Walk::Cursor Queue::Walk::pop() {
  std::ranges::pop_heap(cursors_, std::greater<>());
  const Cursor cursor = cursors_.back();
  cursors_.pop_back();
  return cursor;
}

void Queue::Walk::remove() {
  const Cursor cursor = pop();
  Lane& lane = cursor.lane->second;
  lane.by_estimate.erase({cursor.position->second, cursor.position->first});
  push(cursor.lane, lane.by_rank.erase(cursor.position));
  if (lane.by_rank.empty()) queue_.lanes_.erase(cursor.lane);
}

void Queue::Walk::skip() {
  const Cursor cursor = pop();
  push(cursor.lane, std::next(cursor.position));
}

void Queue::Walk::skip_lane() { pop(); }

/// Where short jobs are many, the next one is near; where they are few, they are soon all seen. So both searches go
/// step by step, and the first to finish answers.
void Queue::Walk::skip_longer_than(Seconds window) {
  const Cursor cursor = pop();
  Lane& lane = cursor.lane->second;
  const Key* earliest_short = nullptr;
  auto shortest = lane.by_estimate.begin();
  for (auto next = std::next(cursor.position); next != lane.by_rank.end(); ++next, ++shortest) {
    if (next->second <= window) {
      push(cursor.lane, next);
      return;
    }
    if (shortest->first > window) {
      if (earliest_short != nullptr) push(cursor.lane, lane.by_rank.find(*earliest_short));
      return;
    }
    const Key& key = shortest->second;
    if (key > cursor.position->first && (earliest_short == nullptr || key < *earliest_short)) earliest_short = &key;
  }
}

}  // namespace gputwin::inline workloads
