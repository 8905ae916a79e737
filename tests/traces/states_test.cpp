// A record's state says whether the job ran, and for how long.

#include "tests/traces/slurm_dump.hpp"

namespace gputwin::traces {
namespace {
using testing::ElementsAre;
using testing::HasSubstr;

TEST(States, ARunningJobHoldsItsGpusToTheEndOfTheFile) {
  // It waited for something that the file does not show, and must not be over before the others come.
  const Row running{.start = 500, .end = -1, .state = "RUNNING"};
  const Replayed result =
      replayed(R"([{"gpu": "V100", "gpus": 2}])", dump({running,
                                                        {.id = "2", .submit = 600, .start = 600, .end = 700},
                                                        {.id = "3", .submit = 600, .start = 700, .end = 800}}));
  EXPECT_THAT(result.starts(), are_near({0, 100, 200}));
  EXPECT_THAT(result.finishes(), are_near({300, 200, 300}));
  EXPECT_THAT(guesses_of(result.scenario), ElementsAre(HasSubstr("had not ended")));
}

TEST(States, ARunningJobKeepsAWaitThatTheFileExplains) {
  const JobList list = list_of(dump({{}, {.id = "2", .submit = 10, .start = 100, .end = -1, .state = "SUSPENDED"}}));
  EXPECT_EQ(list.jobs.at(1).recorded_wait, Seconds(90));
}

TEST(States, JobsOfNoLengthCountUnlessTheyNeverRan) {
  const Replayed result = replayed(v100, dump({{.end = 0},
                                               {.id = "2", .end = 0, .state = "FAILED"},
                                               {.id = "3", .end = 0, .state = "CANCELLED by 7"},
                                               {.id = "4", .start = -1, .got = "", .state = "CANCELLED"},
                                               {.id = "5_[1-9]", .start = -1, .end = -1, .got = "", .state = "PENDING"},
                                               {.id = "6_1", .end = 30, .state = "CANCELLED by 7"}}));
  EXPECT_THAT(result.finishes(), are_near({0, 0, 30}));
  ASSERT_EQ(result.skipped.size(), 2);
  EXPECT_EQ(std::pair(result.skipped[0].count, result.skipped[1].count), (std::pair<std::int64_t, std::int64_t>(2, 1)));
}

TEST(States, ARunArrivesAfterTheRunBeforeIt) {
  const JobList list = list_of(dump({{.start = 130, .end = 200}, {.state = "REQUEUED"}}));
  EXPECT_EQ(std::tuple(list.jobs.at(1).id, list.jobs.at(1).submit, list.jobs.at(1).recorded_wait),
            std::tuple("1#2", Seconds(100), Seconds(30)));
}

TEST(States, JoinedExportsKeepTheFinishedRecord) {
  const Row running{.end = -1, .state = "RUNNING"};
  const Row later{.id = "2", .submit = 900, .start = 900, .end = 950};
  for (const auto& rows : {std::vector<Row>{running, {}, later}, std::vector<Row>{{}, running, later}}) {
    const JobList list = list_of(dump(rows));
    ASSERT_EQ(list.jobs.size(), 2);
    EXPECT_EQ(list.jobs[0].duration, Seconds(100));
  }
}

TEST(States, ASuspendedJobKeptItsGpusButNotItsCpus) {
  const JobList list = list_of(
      "JobID|Submit|Start|ElapsedRaw|Suspended|AllocTRES\n"
      "1|1750000000|1750000000|60|00:00:40|gres/gpu=1\n2|1750000000|1750000000|60|00:00:40|cpu=1\n");
  EXPECT_EQ(std::pair(list.jobs.at(0).duration, list.jobs.at(1).duration), std::pair(Seconds(100), Seconds(60)));
}

TEST(States, APodThatWasNeverDeletedRunsToTheEndOfTheFile) {
  const JobList list = list_of(
      "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n"
      "a,1000,64,1,500,0,,10\nb,1000,64,1,500,20,90,20\n");
  EXPECT_EQ(list.jobs.at(0).duration, Seconds(80));
}

}  // namespace
}  // namespace gputwin::traces
