#include "real/survey/bench.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <iostream>

#include "base/statistics.hpp"
#include "base/stopwatch.hpp"
#include "hardware/catalogue/profile_format.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::real {
namespace {

constexpr int readings_in_a_round = 3;

/// The workspace is far larger than any cache, so that an operand has left it by its next turn.
Workspace make_workspace(const Rank& rank, bool on_cpu) {
  const Bytes available = rank.available_memory();
  const Bytes half = std::min(on_cpu ? mebibytes(256) : gibibytes(4), available / 3);
  const std::size_t size = aligned(static_cast<std::size_t>(half.value()));
  return {rank.device, {size, size}, available};
}

}  // namespace

Bench::Bench(const Rank& own)
    : rank(own),
      device(own.device),
      quick(own.task.survey.quick),
      on_cpu(own.gpu_type().architecture == Architecture::cpu),
      workspace(make_workspace(own, on_cpu)),
      gpus_(own.rendezvous.share(on_cpu ? own.gpu_type().name : device.info().name)) {}

Measurement Bench::blank(MeasurementKind kind) const {
  return {.kind = kind,
          .source = fmt::format("gputwin calibrate measure{}", quick ? " --quick" : ""),
          .date = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
          .hosts = {rank.placement().host},
          .gpus = {gpu_of(rank.task.rank)},
          .device = rank.placement().ordinal};
}

/// `agree` turns this rank's wish to stop into everyone's.
Sample Bench::repeat(const std::function<std::vector<double>()>& round, const std::function<bool(bool)>& agree) const {
  const double steady = quick ? 0.02 : 0.005;
  const Seconds patience(quick ? 0.15 : 1);
  const std::size_t least = quick ? readings_in_a_round : 3 * readings_in_a_round;
  std::vector<double> times;
  bool throttled = false;
  for (const Stopwatch watch;;) {
    std::ranges::copy(round(), std::back_inserter(times));
    throttled = throttled || device.sensors().throttled;
    const double noise = error_of_median(times);
    if (!agree((times.size() >= least && noise <= steady) || watch.elapsed() > patience)) continue;
    return {.time = Seconds(std::max(1e-9, std::round(median(times) * 1e9) / 1e9)),
            .noise = std::round(noise * 1e4) / 1e4,
            .flag = throttled ? "throttled" : ""};
  }
}

Sample Bench::settle(const std::function<Seconds()>& once) {
  once();
  const auto round = [&] {
    std::vector<double> times(readings_in_a_round);
    for (double& time : times) time = once().value();
    return times;
  };
  return repeat(round, std::identity());
}

Sample Bench::settle_together(const std::function<Seconds()>& once) {
  once();
  const auto round = [&] {
    std::vector<Seconds> own(readings_in_a_round);
    std::ranges::generate(own, once);
    std::vector<double> times;
    for (const Seconds time : rank.slowest_times(own)) times.push_back(time.value());
    return times;
  };
  return repeat(round,
                [&](bool enough) { return rank.rendezvous.share(enough ? "enough" : "more").front() == "enough"; });
}

Sample Bench::time_kernels(const std::function<void()>& work) {
  constexpr Seconds long_enough(0.005);
  constexpr double most_laps = 200;
  int laps = 1;
  const auto once = [&] {
    device.await(device.mark());
    device.restart_clock();
    // The timer starts behind a first lap, so the queue is never empty while it runs.
    if (!on_cpu) work();
    const Mark begin = device.mark();
    for (int lap = 0; lap < laps; ++lap) work();
    const Mark end = device.mark();
    device.await(end);
    return (device.time_of(end) - device.time_of(begin)) / laps;
  };
  laps = static_cast<int>(std::clamp(long_enough / std::max(once(), Seconds(1e-9)), 1.0, most_laps));
  return settle(once);
}

void Bench::record(const Measurement& measurement) {
  std::erase_if(recorded_, [&](const Measurement& earlier) { return earlier.repeats(measurement); });
  recorded_.push_back(measurement);
  Json all = Json::array();
  for (const Measurement& taken : recorded_) all.push(measurement_value().write(taken));
  write_atomically(survey_file(rank.task.survey.folder, rank.task.rank), all.compact());
}

void Bench::begin(std::string_view part, double share_done) {
  constexpr int width = 30;
  rank.heartbeat.begin(fmt::format("measuring {}", part));
  rank.rendezvous.share("");
  if (rank.task.rank > 0 || !rank.task.survey.shows_progress) return;
  const std::string bar(static_cast<std::size_t>(share_done * width), '#');
  std::cerr << (share_done < 1 ? fmt::format("\r[{:<{}}] {:<40}", bar, width, part) : "\r\x1b[K") << std::flush;
}

}  // namespace gputwin::real
