#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "hardware/cost/kernel.hpp"
#include "real/rank/kernel_launches.hpp"
#include "real/rank/rank.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::real {
namespace {

using enum CollectiveOp;

class LinkSurvey {
 public:
  explicit LinkSurvey(Bench& bench)
      : bench_(bench),
        own_(bench.rank.task.rank),
        hosts_(by_host(bench.rank.task.placements)),
        groups_(survey_groups(hosts_, bench.gpus, bench.quick)) {}

  void run() {
    bench_.begin("connections", 0.55);
    communicators_ = bench_.device.connect(groups_, bench_.rank.rendezvous);
    survey_pairs();
    std::vector ops{all_reduce, all_gather, reduce_scatter, send_recv};
    if (!bench_.quick) ops.insert(ops.end(), {all_to_all, broadcast, reduce});
    for (double done = 0; const CollectiveOp op : ops) {
      for (std::size_t group = 0; group < groups_.size(); ++group) {
        const double share = done / static_cast<double>(ops.size() * groups_.size());
        ++done;
        bench_.begin(fmt::format("{} on {} ranks", name_of(op), groups_[group].size()), 0.65 + 0.3 * share);
        survey_collective(op, group);
      }
    }
    bench_.begin("a collective beside a GEMM", 0.95);
    survey_overlap();
  }

 private:
  [[nodiscard]] Communicator& everyone() const { return *communicators_.front(); }
  [[nodiscard]] int position_of(int rank) const {
    return static_cast<int>(std::ranges::find(groups_[0], rank) - groups_[0].begin());
  }

  /// The message goes there and back again, so that one clock times it.
  Seconds time_exchange(int peer, bool leads, Bytes size) {
    const int laps = size < mebibytes(1) ? 20 : 1;
    Device& device = bench_.device;
    const auto round_trip = [&](Bytes bytes) {
      Mark end{};
      for (const bool sends : {leads, !leads}) {
        Transfer transfer = sized_transfer(send_recv, bytes, Precision::fp32, 2);
        if (sends) {
          transfer.to = position_of(peer);
        } else {
          transfer.from = position_of(peer);
        }
        end = start_in(bench_.workspace, everyone(), transfer).end;
      }
      return end;
    };
    // A short trip first takes up the wait for the later of the two.
    device.await(round_trip(Bytes(4)));
    device.restart_clock();
    Mark end{};
    for (int lap = 0; lap < laps; ++lap) end = round_trip(size);
    device.await(end);
    return device.time_of(end) / (2 * laps);
  }

  /// All the hosts measure at once, each one pair at a time. The send_recv collective covers the links between hosts.
  void survey_pairs() {
    bench_.begin("pairs", 0.6);
    const Group& local =
        *std::ranges::find_if(hosts_, [&](const Group& host) { return std::ranges::count(host, own_) > 0; });
    const std::size_t most = std::ranges::max(hosts_, {}, &Group::size).size();
    const Bytes large = std::min(largest_, mebibytes(bench_.on_cpu ? 8 : 128));
    for (std::size_t first = 0; first < most; ++first) {
      for (std::size_t second = first + 1; second < most; ++second) {
        for (const MeasurementKind kind : {MeasurementKind::peer_latency, MeasurementKind::peer_copy})
          survey_pair(local, {first, second}, large, kind);
      }
    }
  }

  void survey_pair(const Group& local, std::array<std::size_t, 2> pair, Bytes large, MeasurementKind kind) {
    const bool exists = pair[1] < local.size();
    const bool leads = exists && local[pair[0]] == own_;
    const bool takes_part = leads || (exists && local[pair[1]] == own_);
    const Bytes size = kind == MeasurementKind::peer_copy ? large : Bytes(4);
    std::vector<Seconds> times(bench_.quick ? 3 : 9);
    for (Seconds& time : times)
      time = takes_part ? time_exchange(local[pair.at(leads ? 1 : 0)], leads, size) : Seconds();
    const Seconds typical = times[median_position(times)];
    const auto by_rank = bench_.rank.rendezvous.share(encode(std::vector{typical}));
    if (!exists || own_ != local[0]) return;
    const Seconds time = std::max(Seconds(1e-9), decode<std::vector<Seconds>>(by_rank[local[pair[0]]]).front());
    const auto& placements = bench_.rank.task.placements;
    Measurement& matrix = matrix_for(blank_for(kind, {local[pair[0]], local[pair[1]]}));
    matrix.samples.push_back(
        {.bytes = size,
         .between = std::array{placements[local[pair[0]]].ordinal, placements[local[pair[1]]].ordinal},
         .time = time,
         .rate = size == large ? size / time : Bandwidth()});
    bench_.record(matrix);
  }

  /// Pairs of other kinds of GPU are kept apart.
  Measurement& matrix_for(const Measurement& blank) {
    const auto known = std::ranges::find_if(matrices_, [&](const Measurement& other) { return other.repeats(blank); });
    return known != matrices_.end() ? *known : matrices_.emplace_back(blank);
  }

  [[nodiscard]] Measurement blank_for(MeasurementKind kind, const Group& group) const {
    std::set<std::string> hosts;
    std::set<std::string> gpus;
    for (const int rank : group) {
      hosts.insert(bench_.rank.task.placements[rank].host);
      gpus.insert(bench_.gpus[rank]);
    }
    Measurement taken = bench_.blank(kind);
    taken.hosts.assign(hosts.begin(), hosts.end());
    taken.gpus.assign(gpus.begin(), gpus.end());
    taken.device.reset();
    return taken;
  }

  Sample time_collective(CollectiveOp op, Bytes size, Communicator* group) {
    const Transfer transfer = group != nullptr ? transfer_of(op, size, *group) : Transfer();
    if (group != nullptr) check_transfer(bench_.device, bench_.workspace, *group, transfer);
    Sample sample = bench_.settle_together(
        [&] { return group != nullptr ? time_once(bench_.device, bench_.workspace, *group, transfer) : Seconds(); });
    sample.bytes = size;
    sample.flag.clear();
    return sample;
  }

  void survey_collective(CollectiveOp op, std::size_t group) {
    Measurement curve = blank_for(MeasurementKind::collective, groups_[group]);
    curve.op = op;
    curve.ranks = static_cast<int>(groups_[group].size());
    curve.nodes = static_cast<int>(curve.hosts.size());
    const Seconds long_enough(bench_.quick ? 0.02 : 0.1);
    for (Bytes size(1024); size <= largest_; size *= bench_.quick ? 8 : 4) {
      curve.samples.push_back(time_collective(op, size, communicators_[group]));
      if (own_ == 0) bench_.record(curve);
      if (curve.samples.back().time > long_enough) break;
    }
  }

  /// The GEMMs outlast the collective, so whatever they lose is its doing.
  void survey_overlap() {
    Sample alone;
    for (Bytes size = mebibytes(1); size <= largest_ && alone.time < Seconds(0.005); size *= 4)
      alone = time_collective(all_reduce, size, &everyone());
    if (!alone.time.positive()) return;
    Device& device = bench_.device;
    const Precision precision = device.supports(Precision::fp16) ? Precision::fp16 : Precision::fp32;
    const double side = bench_.on_cpu ? 256 : 2048;
    const KernelLaunches gemm(gemm_kernel("gemm", {side, side, side}, precision), {precision});
    const Seconds one = bench_.time_kernels([&] { gemm.run(device, bench_.workspace); }).time;
    const auto laps = static_cast<int>(std::clamp(3 * (alone.time / one), 1.0, 1000.0));
    const auto time_gemms = [&](bool beside) {
      start_together(device, bench_.workspace, &everyone());
      std::optional<Flight> flight;
      if (beside) flight = start_in(bench_.workspace, everyone(), transfer_of(all_reduce, alone.bytes, everyone()));
      for (int lap = 0; lap < laps; ++lap) gemm.run(device, bench_.workspace);
      if (flight) device.hold_until(flight->end);
      return device.finish();
    };
    Measurement taken = blank_for(MeasurementKind::overlap, groups_[0]);
    const Seconds without = bench_.settle_together([&] { return time_gemms(false); }).time;
    const Sample with = bench_.settle_together([&] { return time_gemms(true); });
    taken.samples.push_back({.bytes = alone.bytes,
                             .time = with.time,
                             .time_alone = without,
                             .rate = alone.bytes / alone.time,
                             .noise = with.noise});
    if (own_ == 0) bench_.record(taken);
  }

  [[nodiscard]] Bytes common_room() const {
    Bytes room = bench_.largest();
    for (const std::string& text : bench_.rank.rendezvous.share(fmt::format("{}", room.value())))
      room = std::min(room, Bytes(std::stod(text)));
    return room;
  }

  Bench& bench_;
  int own_;
  Bytes largest_ = common_room();
  std::vector<Group> hosts_;
  /// The first group is everyone.
  std::vector<Group> groups_;
  std::vector<Communicator*> communicators_;
  std::vector<Measurement> matrices_;
};

}  // namespace

void survey_links(Bench& bench) {
  // NCCL does not run on MIG slices.
  const auto is_slice = [](const std::string& gpu) { return contains(gpu, " MIG "); };
  if (bench.gpus.size() > 1 && std::ranges::none_of(bench.gpus, is_slice)) LinkSurvey(bench).run();
}

}  // namespace gputwin::real
