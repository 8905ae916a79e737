#include "base/limits.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "base/io/files.hpp"
#include "base/io/json.hpp"
#include "base/io/ranges.hpp"
#include "study/sweep/matrix.hpp"
#include "tests/calibrate/samples.hpp"
#include "tests/formats/inputs/reading.hpp"
#include "tests/support/replay.hpp"
#include "traces/execution/execution_traces.hpp"

namespace gputwin {
namespace {
using testing::AllOf;
using testing::HasSubstr;

TEST(Limits, OfAFileHoldBeforeAndAfterUnpacking) {
  const Scratch scratch;
  const std::string sparse = scratch.write("large", "");
  std::filesystem::resize_file(sparse, limits::file_bytes + 1);
  EXPECT_THAT(refusal_of([&] { read_text_file(sparse); }), HasSubstr("large: larger than the limit of 256 MiB"));

  // It holds a mebibyte of line ends.
  const std::string packed = source_path("tests/formats/inputs/samples/mebibyte.gz");
  EXPECT_EQ(read_file_bytes(packed, 1U << 20U).size(), 1U << 20U);
  EXPECT_THAT(refusal_of([&] { read_file_bytes(packed, (1U << 20U) - 1); }), HasSubstr("when unpacked"));
  std::ostringstream archive;
  archive << std::ifstream(packed, std::ios::binary).rdbuf();
  const std::string joined = scratch.write("joined.gz", repeated(archive.str(), 20));
  EXPECT_EQ(read_file_bytes(joined, 20U << 20U), std::string(20U << 20U, '\n'));
  EXPECT_THAT(refusal_of([&] { read_file_bytes(joined, 19U << 20U); }), HasSubstr("19 MiB when unpacked"));
}

TEST(Limits, OfJsonAndYaml) {
  const auto nested = [](std::size_t levels) { return std::string(levels, '[') + std::string(levels, ']'); };
  EXPECT_TRUE(field_of(nested(limits::nesting)).is_list());
  EXPECT_TRUE(field_of("[\"\\\"" + nested(99) + "\" /*" + nested(99) + "*/] //" + nested(99)).is_list());
  EXPECT_THAT(refusal_of([&] { field_of(nested(limits::nesting + 1)); }), HasSubstr("64 levels"));
  EXPECT_THAT(refusal_of([&] { traces::read_profiler_trace(nested(99), 0); }), HasSubstr("64 levels"));
  EXPECT_THAT(refusal_of([] { field_of("[" + repeated("0,", limits::items) + "0]"); }), HasSubstr("5000000 items"));
  EXPECT_THAT(refusal_of([] { parse_yaml(std::string(limits::yaml_bytes + 1, ' '), "m"); }), HasSubstr("1 MiB"));
  EXPECT_THAT(refusal_of([] { parse_yaml(repeated("a: 1\n---\n", 1001), "m"); }), HasSubstr("1000 documents"));
  EXPECT_THAT(refusal_of([] { parse_yaml("- &a " + std::string(9000, 'x') + repeated("\n- *a", 9000), "m"); }),
              HasSubstr("repeated too much"));
}

TEST(Limits, OfTablesAndLogs) {
  EXPECT_THAT(trace_refusal("id,duration" + std::string(limits::lines + 1, '\n') + "a,1"), HasSubstr("5010000 lines"));
  EXPECT_THAT(trace_refusal("id,duration\na,1" + std::string(limits::columns, ',')), HasSubstr("line 2: over 16384"));
  const Scratch scratch;
  const auto refusal = [&](const std::string& text) {
    return refusal_of([&] { calibrate::import_file(scratch.write("log", text)); });
  };
  EXPECT_THAT(refusal(std::string(limits::lines + 1, '\r')), HasSubstr("5010000 lines"));
  EXPECT_THAT(refusal("NodeName=g[1-2000] Gres=gpu:1000\n"), HasSubstr("1048576 GPUs"));
  EXPECT_THAT(refusal("<system version=\"1\">" + repeated("<pci>", 99) + repeated("</pci>", 99) + "</system>"),
              HasSubstr("64 levels"));
}

TEST(Limits, OfClustersModelsAndJobs) {
  EXPECT_EQ(expand_hosts("g[1-3][1-3]", 9).value_or(std::vector<std::string>()).size(), 9);
  EXPECT_EQ(expand_hosts("g[1-3][1-3],h", 9), std::nullopt);
  EXPECT_EQ(expand_hosts(std::string(limits::host_name_bytes, 'g') + "[1-9]", 9), std::nullopt);
  constexpr auto training = R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 8}]}, "training": {"global_batch": 8,
      "model": {"layers": 2, "hidden": 64, "heads": 1, "vocab": 9, "context": 8}}})";
  const std::vector<std::array<std::string, 3>> cases{
      {training, "cluster.nodes.0.count=131073", "1048576 GPUs"},
      {training, "cluster.nodes.0.hosts=g[1-9999][1-9999]", "over 1048576"},
      {training, "cluster.nodes=[" + repeated("{},", limits::node_groups) + "{}]", "20000 node groups"},
      {training, "training.model.layers=10001", "to 10000"},
      {training, "training.global_batch=8000008", "1000000 forward passes"},
      {std::string(job_scenario), R"(jobs.generate={"count": 5000000, "job": {"replicas": 2}})", "5000000 jobs"},
      {std::string(job_scenario), R"(jobs=[{"replicas": 5000000}, {}])", "5000000 jobs"}};
  for (const auto& test : cases) EXPECT_THAT(refusal_of([&] { scenario_of(test[0], {test[1]}); }), HasSubstr(test[2]));
}

TEST(Limits, OfSweeps) {
  const Scratch scratch;
  const auto refusal = [&](const std::string& keys) {
    return refusal_of([&] { study::load_matrix(scratch.write("m.json", R"({"scenario": "m.json", )" + keys + "}")); });
  };
  EXPECT_THAT(refusal(R"("vary": {"a": [1, 2]}, "seeds": 50001)"),
              AllOf(HasSubstr("m.json: seeds"), HasSubstr("100000")));
  EXPECT_THAT(refusal(fmt::format(R"("set": {{"name": "{}"}}, "seeds": 1000)", std::string(1U << 20U, 'x'))),
              HasSubstr("256 MiB"));
  std::string axes;
  for (std::size_t axis = 0; axis < limits::sweep_axes; ++axis) axes += fmt::format(R"("a{}": [1], )", axis);
  EXPECT_THAT(refusal(R"("vary": {)" + axes + R"("b": [1]})"), HasSubstr("64 axes"));
}

}  // namespace
}  // namespace gputwin
