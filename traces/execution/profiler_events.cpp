#include "traces/execution/profiler_events.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/io/quantity_text.hpp"
#include "base/limits.hpp"
#include "traces/execution/op_names.hpp"

namespace gputwin::traces {
namespace {

using nlohmann::json;

// Versions of the profiler differ in what they write, and in whether numbers are strings: so reading is lenient.

const json& member(const json& object, const char* key) {
  static const json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

std::optional<double> number_in(const json& value) {
  if (value.is_string()) return parse_number(value.get_ref<const std::string&>());
  return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

std::string text_in(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_number() ? value.dump() : "";
}

std::optional<int> count_in(const json& value) {
  const auto number = number_in(value);
  return number && *number >= 0 && *number < limits::gpus ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

/// Reads a list, or a string that holds one. A list that was cut short gives no ranks.
std::vector<int> ranks_in(const json& value) {
  const json parsed = value.is_string() ? json::parse(value.get_ref<const std::string&>(), nullptr, false) : json();
  const json& given = value.is_string() ? parsed : value;
  if (!given.is_array()) return {};
  std::vector<int> ranks;
  for (const json& rank : given) ranks.push_back(count_in(rank).value_or(-1));
  return std::ranges::count(ranks, -1) == 0 ? ranks : std::vector<int>();
}

/// An event says this much of a collective.
struct CollectiveInfo {
  std::string name;
  std::optional<Bytes> input;
  std::string group_name;
  /// Where they are not listed, they are `group_size` ranks from `first_rank` on, if `stride` is above 0.
  std::vector<int> ranks;
  int group_size = 0;
  int first_rank = 0;
  int stride = 0;
  /// PyTorch writes the global rank, and not the position in the group.
  std::optional<int> peer;
};

CollectiveInfo collective_in_metadata(const json& args) {
  CollectiveInfo collective{.name = text_in(member(args, "Collective name")),
                            .group_name = text_in(member(args, "Process Group Name")),
                            .ranks = ranks_in(member(args, "Process Group Ranks")),
                            .group_size = count_in(member(args, "Group size")).value_or(0)};
  const auto elements = number_in(member(args, "In msg nelems"));
  const auto element = element_named(text_in(member(args, "dtype")));
  if (elements && element && *elements >= 0) collective.input = *element * *elements;
  collective.peer = count_in(member(args, collective.name == "send" ? "Dst Rank" : "Src Rank"));
  const auto first = count_in(member(args, "Global rank start"));
  const int stride = count_in(member(args, "Global rank stride")).value_or(0);
  if (first && *first + std::int64_t{stride} * collective.group_size <= 2L * limits::gpus) {
    collective.first_rank = *first;
    collective.stride = stride;
  }
  return collective;
}

std::vector<int> ranks_of(const CollectiveInfo& collective) {
  if (!collective.ranks.empty() || collective.stride == 0) return collective.ranks;
  std::vector<int> ranks(collective.group_size);
  for (int position = 0; position < collective.group_size; ++position)
    ranks[position] = collective.first_rank + position * collective.stride;
  return ranks;
}

/// `nccl:all_reduce` and the like list their input tensors, if shapes were recorded.
CollectiveInfo collective_in_shapes(std::string_view name, const json& args) {
  CollectiveInfo collective{.name = std::string(name)};
  const json& shapes = member(args, args.contains("Input Dims") ? "Input Dims" : "Input dims");
  const json& types = member(args, "Input type");
  for (std::size_t i = 0; shapes.is_array() && types.is_array() && i < std::min(shapes.size(), types.size()); ++i) {
    std::optional<Bytes> size = element_named(text_in(types[i]));
    if (!size || !shapes[i].is_array()) continue;
    for (const json& side : shapes[i]) *size *= std::max(0.0, number_in(side).value_or(0));
    collective.input = collective.input.value_or(Bytes()) + *size;
  }
  return collective;
}

class EventReader {
 public:
  explicit EventReader(int rank) : events_{.trace = {.rank = rank}} {}

  ProfilerEvents read(std::string_view text) {
    // Each event is dropped once it has been read, so the document is never whole in memory.
    bool in_header = false;
    const auto on_value = [&](int depth, json::parse_event_t kind, const json& value) {
      if (depth > limits::nesting) {
        throw InputError(fmt::format("nested more than {} levels deep; export the trace again", limits::nesting));
      }
      if (kind == json::parse_event_t::key && depth == 1)
        in_header = value == "distributedInfo" || value == "deviceProperties";
      if (kind != json::parse_event_t::object_end || depth > 2) return true;
      if (!value.contains("ph")) return in_header || depth == 0;
      add(value);
      return false;
    };
    try {
      read_header(json::parse(text, on_value));
    } catch (const json::parse_error& error) {
      throw InputError(
          fmt::format("byte {}: this is not valid JSON, or it is cut short; export the trace again", error.byte));
    } catch (const json::out_of_range&) {
      throw InputError("a number in this file is out of range; export the trace again");
    }
    keep_busiest_device();
    std::ranges::sort(events_.calls, {},
                      [](const auto& call) { return std::pair(call.start.value(), call.correlation); });
    std::ranges::sort(gpu_events_, {}, [](const GpuEvent& gpu_event) {
      return std::pair(gpu_event.op.start.value(), gpu_event.correlation);
    });
    describe_transfers();
    drop_unfinished_steps();
    cut_to_steps();
    return std::move(events_);
  }

 private:
  using Call = ProfilerEvents::Call;
  struct GpuEvent {
    TracedOp op;
    std::int64_t correlation;
    std::string device;
    std::string stream;
    CollectiveInfo collective;
  };
  struct Annotation {
    std::string thread;
    Seconds start;
    Seconds end;
    CollectiveInfo collective;
  };

  void add(const json& event) {
    const auto stamp = number_in(member(event, "ts"));
    const auto length = number_in(member(event, "dur"));
    constexpr double latest_stamp = 1e17;
    if (text_in(member(event, "ph")) != "X" || !stamp || !length || *length < 0 ||
        std::abs(*stamp) + *length > latest_stamp)
      return;
    // Microseconds since 1970 leave a double no room for fractions.
    if (!base_) base_ = stamp;
    const Seconds start = microseconds(*stamp - base_.value_or(0));
    const Seconds end = start + microseconds(*length);
    const std::string category = lower_case(text_in(member(event, "cat")));
    const std::string name = text_in(member(event, "name"));
    const std::string thread = text_in(member(event, "tid"));
    const json& args = member(event, "args");
    const auto correlation =
        static_cast<std::int64_t>(std::clamp(number_in(member(args, "correlation")).value_or(-1), -1.0, 1e18));
    if (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset")) {
      GpuEvent& gpu_event =
          gpu_events_.emplace_back(GpuEvent{gpu_op_named(name), correlation, text_in(member(args, "device")),
                                            args.contains("stream") ? text_in(member(args, "stream")) : thread});
      gpu_event.op.start = start;
      gpu_event.op.duration = end - start;
      if (gpu_event.op.kind == TracedKind::transfer) gpu_event.collective = collective_in_metadata(args);
    } else if (category.ends_with("runtime") || category == "cuda_driver") {
      if (correlation >= 0)
        events_.calls.push_back(
            {.name = name, .thread = thread, .start = start, .end = end, .correlation = correlation});
    } else if (category.starts_with("gpu_")) {
      return;
    } else if (name.starts_with("ProfilerStep#")) {
      steps_.emplace(name, std::pair(start, end));
    } else if (name.starts_with("nccl:")) {
      annotations_.push_back({thread, start, end, collective_in_shapes(name, args)});
    } else if (name == "record_param_comms" && args.contains("Collective name")) {
      annotations_.push_back({thread, start, end, collective_in_metadata(args)});
    }
  }

  void read_header(const json& document) {
    if (document.is_object() && !document.contains("traceEvents")) {
      throw InputError(
          document.contains("nodes")
              ? "this is PyTorch's execution trace; give its profiler trace, or convert the two with Chakra"
              : R"(this has no "traceEvents"; give what torch.profiler exports)");
    }
    RankTrace& trace = events_.trace;
    const json& job = member(document, "distributedInfo");
    trace.rank = count_in(member(job, "rank")).value_or(trace.rank);
    trace.world = count_in(member(job, "world_size")).value_or(0);
    if (trace.world > 0 && trace.rank >= trace.world)
      throw InputError("its rank lies beyond its world_size; export the trace again");
    for (const json& group : member(job, "pg_config"))
      members_[text_in(member(group, "pg_name"))] = ranks_in(member(group, "ranks"));
    for (const json& device : member(document, "deviceProperties")) {
      devices_[text_in(member(device, "id"))] = {text_in(member(device, "name")),
                                                 Bytes(number_in(member(device, "totalGlobalMem")).value_or(0))};
    }
    trace.gpus_per_node = static_cast<int>(devices_.size());
  }

  void keep_busiest_device() {
    if (gpu_events_.empty()) throw InputError("this has no GPU activity; record it with ProfilerActivity.CUDA");
    std::map<std::string, int> counts;
    for (const GpuEvent& gpu_event : gpu_events_) ++counts[gpu_event.device];
    const std::string busiest =
        std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
    if (counts.size() > 1)
      events_.trace.warnings.push_back(
          fmt::format("the process used {} GPUs; only the busiest is replayed", counts.size()));
    std::erase_if(gpu_events_, [&](const GpuEvent& gpu_event) { return gpu_event.device != busiest; });
    std::tie(events_.trace.gpu, events_.trace.gpu_memory) = devices_[busiest];
  }

  /// A kernel that says nothing of itself is described by the events within which it was launched.
  void describe_transfers() {
    std::map<std::int64_t, const Call*> calls;
    for (const Call& call : events_.calls) calls[call.correlation] = &call;
    for (GpuEvent& gpu_event : gpu_events_) {
      const auto call = calls.find(gpu_event.correlation);
      const TracedOp& op = gpu_event.op;
      if (op.kind != TracedKind::transfer || op.transfer.within_node || call == calls.end()) continue;
      for (const Annotation& around : annotations_) {
        const bool encloses = around.start <= call->second->start && call->second->start <= around.end &&
                              around.thread == call->second->thread;
        const bool says_more = gpu_event.collective.name.empty() ||
                               (gpu_event.collective.group_size == 0 && around.collective.group_size > 0);
        if (encloses && says_more) gpu_event.collective = around.collective;
      }
      gpu_event.op.transfer = transfer_of(gpu_event.collective, gpu_event.op.name);
    }
  }

  TracedTransfer transfer_of(const CollectiveInfo& collective, std::string_view kernel) {
    RankTrace& trace = events_.trace;
    TracedTransfer transfer{.op = collective_named(collective.name.empty() ? kernel : collective.name),
                            .input = collective.input};
    if (collective.input && !(*collective.input <= largest_transfer)) {
      throw InputError(fmt::format("{} moves more than any GPU holds; export the trace again", printable(kernel)));
    }
    ProcessGroup group{collective.group_name, ranks_of(collective)};
    if (group.ranks.empty()) group.ranks = members_[collective.group_name];
    if (group.ranks.empty() && collective.group_size > 0 && trace.world > 0 && collective.group_size != trace.world)
      return transfer;
    if (transfer.op && collective.group_name.empty() && collective.group_size == 0)
      add_once(trace.assumed,
               std::string(
                   "a collective that names no process group is over all ranks; a newer PyTorch records the groups"));
    if (!transfer.op) {
      if (!collective.peer || (collective.name != "send" && collective.name != "recv")) return transfer;
      const int peer = *collective.peer;
      if (peer == trace.rank) return transfer;
      group = {"send " + group.name,
               collective.name == "send" ? std::vector{trace.rank, peer} : std::vector{peer, trace.rank}};
      transfer.op = CollectiveOp::send_recv;
    }
    transfer.group = add_once(trace.groups, group);
    return transfer;
  }

  /// The profiler opens a step at each call of `step()`, so the last one may hold only the program's way out.
  void drop_unfinished_steps() {
    std::map<std::int64_t, Seconds> called;
    for (const Call& call : events_.calls) called[call.correlation] = call.start;
    std::vector<Seconds> launches;
    launches.reserve(gpu_events_.size());
    for (const GpuEvent& gpu_event : gpu_events_) {
      // Reading the loss back after the last step is no work of a further one.
      if (gpu_event.op.kind == TracedKind::host_copy) continue;
      called.try_emplace(gpu_event.correlation, gpu_event.op.start);
      launches.push_back(called.at(gpu_event.correlation));
    }
    std::ranges::sort(launches);
    std::vector<std::pair<std::string, std::ptrdiff_t>> counts;
    std::ptrdiff_t most = 0;
    for (const auto& [name, time] : steps_) {
      counts.emplace_back(
          name, std::ranges::lower_bound(launches, time.second) - std::ranges::lower_bound(launches, time.first));
      most = std::max(most, counts.back().second);
    }
    std::ranges::sort(counts, {}, [this](const auto& count) { return steps_.at(count.first).first; });
    const auto drop_leading = [&](const auto& in_order) {
      constexpr int least_share = 10;
      for (const auto& [name, count] : in_order) {
        if (count * least_share >= most) return;
        steps_.erase(name);
        if (count == 0) continue;
        events_.trace.assumed.push_back(fmt::format(
            "{} is no whole step, as it launches under a tenth of the kernels of another", printable(name)));
      }
    };
    drop_leading(counts);
    std::ranges::reverse(counts);
    drop_leading(counts);
  }

  void cut_to_steps() {
    Seconds first = Seconds::unlimited();
    Seconds last = first * -1;
    const auto cover = [&](Seconds start, Seconds end) {
      first = std::min(first, start);
      last = std::max(last, end);
    };
    for (const auto& [name, time] : steps_) cover(time.first, time.second);
    if (steps_.empty()) {
      for (const Call& call : events_.calls) cover(call.start, call.start);
      for (const GpuEvent& gpu_event : gpu_events_)
        cover(gpu_event.op.start, gpu_event.op.start + gpu_event.op.duration);
      events_.trace.assumed.emplace_back("the whole trace is one step, as it marks none; record it with a schedule");
    }
    events_.length = last - first;
    events_.trace.clock = {microseconds(base_.value_or(0)) + first, last - first, static_cast<int>(steps_.size())};
    for (Call& call : events_.calls) {
      call.start -= first;
      call.end -= first;
    }
    events_.trace.lanes = {"host"};
    for (GpuEvent& gpu_event : gpu_events_) {
      gpu_event.op.start -= first;
      gpu_event.op.lane = add_once(events_.trace.lanes, "stream " + printable(gpu_event.stream));
      events_.launched.push_back({std::move(gpu_event.op), gpu_event.correlation});
    }
  }

  ProfilerEvents events_;
  std::optional<double> base_;
  std::vector<GpuEvent> gpu_events_;
  std::vector<Annotation> annotations_;
  std::map<std::string, std::pair<Seconds, Seconds>> steps_;
  std::map<std::string, std::vector<int>> members_;
  std::map<std::string, std::pair<std::string, Bytes>> devices_;
};

}  // namespace

ProfilerEvents read_profiler_events(std::string_view text, int rank) { return EventReader(rank).read(text); }

}  // namespace gputwin::traces
