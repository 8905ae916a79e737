#include <algorithm>

#include "base/stopwatch.hpp"
#include "hardware/cost/kernel.hpp"
#include "real/rank/kernel_launches.hpp"
#include "real/survey/survey.hpp"

namespace gputwin::real {
namespace {

/// Gives the shapes of a transformer's layers, forward and backward, at widths that suit the device. The first is the
/// largest.
std::vector<GemmShape> training_shapes(const Bench& bench, Precision precision) {
  const double scale = bench.on_cpu ? 1 : 8;
  const bool slow = !bench.on_cpu && precision == Precision::fp32;
  std::vector<std::pair<double, double>> layers{{512, 512}, {128, 256}};
  if (!bench.quick) layers.insert(layers.end(), {{256, 384}, {64, 128}, {1024, 128}});
  std::vector<GemmShape> shapes;
  for (const auto& [rows, columns] : layers) {
    const double tokens = rows * scale / (slow ? 2 : 1);
    const double hidden = columns * scale;
    for (const GemmShape& forward : {GemmShape{tokens, 4 * hidden, hidden}, GemmShape{tokens, hidden, hidden}}) {
      shapes.insert(shapes.end(), {forward, input_gradient_of(forward), weight_gradient_of(forward)});
    }
  }
  // Thin ones show the memory's limit, and the set-up of a tile.
  shapes.insert(shapes.end(), {{32, 256 * scale, 256 * scale}, {128 * scale, 128 * scale, 64}, {128, 64, 128}});
  std::erase_if(shapes, [&](const GemmShape& shape) { return Bytes(4 * shape.elements()) > bench.largest(); });
  return shapes;
}

KernelLaunches launches_of(const Kernel& kernel, Precision working, bool updates = false) {
  return {kernel, {working, {}, updates}};
}

Sample time_of(const KernelLaunches& launches, Bench& bench) {
  return bench.time_kernels([&] { launches.run(bench.device, bench.workspace); });
}

void survey_gemms(Bench& bench, Precision precision) {
  bench.workspace.randomize(working_precision(precision), bench.rank.task.rank);
  Measurement taken = bench.blank(MeasurementKind::gemm);
  taken.precision = precision;
  for (const GemmShape& shape : training_shapes(bench, precision)) {
    Sample& sample =
        taken.samples.emplace_back(time_of(launches_of(gemm_kernel("gemm", shape, precision), precision), bench));
    sample.shape = {static_cast<int>(shape.m), static_cast<int>(shape.n), static_cast<int>(shape.k)};
    bench.record(taken);
  }
}

void survey_sweeps(Bench& bench, MeasurementKind kind, KernelKind kernel) {
  Measurement taken = bench.blank(kind);
  const Bytes smallest = mebibytes(bench.on_cpu ? 0.25 : 4);
  for (Bytes traffic = std::min(bench.largest(), smallest * 64); traffic >= smallest; traffic = traffic / 4) {
    const KernelLaunches launches =
        launches_of(memory_kernel("sweep", traffic, 1, kernel), Precision::fp32, kind == MeasurementKind::optimizer);
    Sample& sample = taken.samples.emplace_back(time_of(launches, bench));
    sample.bytes = launches.tally().traffic;
  }
  bench.record(taken);
}

void survey_launches(Bench& bench) {
  Measurement taken = bench.blank(MeasurementKind::launch);
  taken.samples.push_back(time_of(launches_of(memory_kernel("nothing", Bytes(1)), Precision::fp32), bench));
  bench.record(taken);
}

void survey_host_copies(Bench& bench, MeasurementKind kind, std::span<std::byte> host) {
  const auto there_and_back = [&] {
    std::byte* const memory = bench.workspace.output(host.size());
    const Stopwatch watch;
    bench.device.upload(host, memory);
    bench.device.download(memory, host);
    return watch.elapsed() / 2;
  };
  Measurement taken = bench.blank(kind);
  Sample& sample = taken.samples.emplace_back(bench.settle(there_and_back));
  sample.bytes = Bytes(static_cast<double>(host.size()));
  sample.rate = sample.bytes / sample.time;
  bench.record(taken);
}

void survey_host_copies(Bench& bench) {
  const auto size = static_cast<std::size_t>(std::min(mebibytes(64), bench.largest()).value());
  const Memory pinned = bench.device.allocate_on_host(size);
  survey_host_copies(bench, MeasurementKind::pinned_copy, {pinned.get(), size});
  std::vector<std::byte> pageable(size);
  survey_host_copies(bench, MeasurementKind::pageable_copy, pageable);
}

/// The sensor reports a mean over about a second, so the readings of the first one are dropped.
void survey_power(Bench& bench, MeasurementKind kind, const std::function<void()>& meanwhile) {
  constexpr Seconds lag(1);
  constexpr Seconds interval(0.1);
  if (!bench.device.sensors().power) return;
  Measurement taken = bench.blank(kind);
  const std::size_t readings = bench.quick ? 4 : 15;
  for (const Stopwatch watch; taken.samples.size() < readings;) {
    meanwhile();
    bench.rank.heartbeat.advance();
    if (watch.elapsed() < lag + interval * static_cast<double>(taken.samples.size())) continue;
    const Watts power = bench.device.sensors().power.value_or(Watts());
    if (!power.positive()) return;
    taken.samples.push_back({.power = power});
  }
  bench.record(taken);
}

std::vector<Precision> precisions_of(const Bench& bench) {
  std::vector all{Precision::bf16, Precision::fp16, Precision::fp8, Precision::tf32, Precision::fp32};
  std::erase_if(all, [&](Precision precision) { return !bench.device.supports(precision); });
  if (bench.quick && all.size() > 2) all.erase(all.begin() + 1, all.end() - 1);
  return all;
}

}  // namespace

void survey_device(Bench& bench) {
  bench.begin("idle power", 0);
  survey_power(bench, MeasurementKind::idle_power, [] { sleep_for(Seconds(0.02)); });
  const std::vector<Precision> precisions = precisions_of(bench);
  bench.begin("GEMMs", 0.05);
  for (const Precision precision : precisions) survey_gemms(bench, precision);
  bench.begin("busy power", 0.35);
  bench.workspace.randomize(precisions.front(), bench.rank.task.rank);
  const KernelLaunches load = launches_of(
      gemm_kernel("gemm", training_shapes(bench, precisions.front()).front(), precisions.front()), precisions.front());
  survey_power(bench, MeasurementKind::busy_power, [&] {
    constexpr int laps = 20;
    for (int lap = 0; lap < laps; ++lap) load.run(bench.device, bench.workspace);
    bench.device.await(bench.device.mark());
    bench.device.restart_clock();
  });
  bench.begin("memory", 0.4);
  bench.workspace.randomize(Precision::fp32, bench.rank.task.rank);
  survey_sweeps(bench, MeasurementKind::memory, KernelKind::elementwise);
  survey_sweeps(bench, MeasurementKind::softmax, KernelKind::softmax);
  survey_sweeps(bench, MeasurementKind::optimizer, KernelKind::optimizer);
  survey_launches(bench);
  bench.begin("copies to the host", 0.5);
  if (!bench.on_cpu) survey_host_copies(bench);
}

}  // namespace gputwin::real
