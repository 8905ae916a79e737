#include "workloads/training/checkpoint.hpp"

#include "base/io/keys.hpp"

namespace gputwin::inline workloads {
namespace {

Keys<Checkpoint> checkpoint_keys(std::string_view name, bool needs_cost) {
  return {name,
          Key("interval", &Checkpoint::interval, takes::quantity<Seconds>({.least = Checkpoint::shortest_interval}),
              "The run saves its state after this much work.", {.required = true}),
          Key("cost", &Checkpoint::cost, takes::quantity_or_zero<Seconds>(),
              "Each save holds the run up for this long.", {.required = needs_cost})};
}

}  // namespace

Value<Checkpoint> training_checkpoint() {
  static const Keys<Checkpoint> keys = checkpoint_keys("training_checkpoint", true);
  return takes::object(keys);
}

Value<Checkpoint> job_checkpoint() {
  static const Keys<Checkpoint> keys = checkpoint_keys("job_checkpoint", false);
  return takes::object(keys);
}

}  // namespace gputwin::inline workloads
