// What sacct prints is read as Slurm meant it.

#include "base/io/files.hpp"
#include "tests/traces/slurm_dump.hpp"

namespace gputwin::traces {
namespace {
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Bars, InFreeTextAreReadRight) {
  constexpr auto header = "JobID|JobName|User|State|Submit|Start|End|AllocTRES|Constraints";
  constexpr auto middle = "ann|FAILED|1750000000|1750000000|1750000060|gres/gpu=1";
  for (const char* ending : {"\n", "|\n"}) {
    for (const auto& [name, constraints] :
         {std::pair("a|b", ""), std::pair("a||2|", "t4|v100"), std::pair("", "t4|v100")}) {
      const Job job =
          list_of(fmt::format("{0}{1}7|{2}|{3}|{4}{1}", header, ending, name, middle, constraints)).jobs.at(0);
      EXPECT_EQ(std::tuple(job.user, job.duration, job.gpu_types.size()),
                std::tuple("ann", Seconds(60), *constraints == 0 ? 0 : 2))
          << name;
    }
  }
}

TEST(Bars, ThatCannotBePlacedAreNamed) {
  constexpr auto rest = "1750000000|1750000000|1750000060|gres/gpu=1\n";
  EXPECT_THAT(refusal_of([&] { list_of(std::string("JobID|User|Submit|Start|End|AllocTRES\n7|ann|bob|") + rest); }),
              AllOf(HasSubstr("line 2"), HasSubstr(R"("bob" seems to be the surplus)")));
  EXPECT_THAT(refusal_of([&] {
                list_of(std::string("JobID|JobName|User|Comment|Submit|Start|End|AllocTRES\n7|a|b|c|d|") + rest);
              }),
              HasSubstr(R"(user could be "b" or "c")"));
}

// Slurm 22.05.8 printed this for the manual's command, on two emulated nodes whose jobs only slept.
TEST(ARealExport, ReplaysWholeOnItsCluster) {
  const Replayed result =
      replayed(R"([{"gpu": "A100", "gpus": 2, "cpus": 16}, {"gpu": "V100", "gpus": 2, "cpus": 8}])",
               read_text_file(source_path("tests/data/sacct-22.05.txt")), {"jobs.shards_per_gpu=4"});
  EXPECT_THAT(result.rejections, IsEmpty());
  EXPECT_THAT(result.skipped, IsEmpty());
  const auto job = [&](std::string_view id) { return result.jobs().at(result.position_of(id)); };
  EXPECT_EQ(job("4").gpus, 0.5);
  EXPECT_THAT(job("5").gpu_types, ElementsAre("a100", "v100"));
  EXPECT_EQ(job("11").duration, Seconds(7)) << "it was suspended for 5 of them";
  EXPECT_EQ(job("12").duration, Seconds(22)) << "it was still suspended";
  EXPECT_EQ(job("10#2").duration, Seconds(14)) << "it was requeued, and still ran";
}

TEST(TheManual, ExportsTheFieldsOfTheSample) {
  std::string header = read_text_file(source_path("traces/samples/sacct.txt"));
  header.resize(header.find('\n'));
  std::ranges::replace(header, '|', ',');
  EXPECT_THAT(read_text_file(source_path("docs/job-traces.md")),
              AllOf(HasSubstr("--duplicates"), HasSubstr("--format=" + header + " ")));
  EXPECT_THAT(guesses_of(replay_example("slurm-replay").scenario), ElementsAre(HasSubstr("had not ended")));
}

}  // namespace
}  // namespace gputwin::traces
