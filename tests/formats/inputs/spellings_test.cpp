// Numbers, dates and lengths of time as people write them: the right value, or a message with the cause.

#include <fmt/format.h>

#include "base/io/csv_rows.hpp"
#include "base/io/json.hpp"
#include "base/io/plain_text.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "base/io/time_text.hpp"
#include "tests/calibrate/samples.hpp"
#include "tests/formats/inputs/reading.hpp"
#include "tests/support/replay.hpp"

namespace gputwin {
namespace {
using testing::AllOf;
using testing::HasSubstr;
using Refusals = std::vector<std::pair<std::string, std::string>>;

double first_number(std::string_view rows, double most = 1e9) {
  return Table(rows, "t.csv", {"a"}).number(0, "a", 0, most);
}

TEST(Spellings, NumbersOfAnyCountry) {
  for (const char* text : {"a,b\n\"1,234.5\",\n", "a;b\n1.234,5;\n", "a;b\n1 234,5;\n", "a;b\n1\u202f234,5;\n",
                           "a;b\n1'234.5;\n", "a;b\n1,2345E+03;\n", "a;b\n1234.5;\n"}) {
    EXPECT_EQ(first_number(text), 1234.5) << text;
  }
  EXPECT_EQ(first_number("a;b\n1.234.567;\n"), 1234567);
}

TEST(Spellings, OneMarkBeforeThreeDigitsGoesByTheRestOfTheFile) {
  for (const char* text : {"a,b\n1.125,\n", "a;b\n1,125;\n", "a;b\n1.125;\n0.5;\n", "a\tb\n1,125\t\n0,5\t\n"})
    EXPECT_EQ(first_number(text), 1.125) << text;
  for (const char* text : {"a;b\n1.125;\n1.800,5;\n", "a\tb\n1,125\t\n1,800.5\t\n"})
    EXPECT_EQ(first_number(text), 1125) << text;
  EXPECT_EQ(first_number("a;b\n1.125;\n", 100), 1.125) << "as thousands it is out of range";
  for (const char* text : {"a;b\n7.200;\n", "a\tb\n7,200\t\n", "a\tb\n7.200\t0,5\n", "a;b\n7,200;0.5\n"})
    EXPECT_THAT(refusal_of([&] { first_number(text); }), HasSubstr("thousands or decimals")) << text;
}

TEST(Spellings, LengthsOfTime) {
  for (const char* text :
       {"93600", "26h", "26 Hours", "26\u00a0hrs", "1560m", "1d2h", "1 day, 2 hours", "25h 59min 60s", "26:00:00",
        "1-02:00:00", "1-02:00", "1 day, 2:00:00", "1 days 02:00:00", "P1DT2H", "PT1560M"}) {
    EXPECT_EQ(parse_quantity<Seconds>(text), hours(26)) << text;
  }
  EXPECT_EQ(exact_text(Seconds(360)), "360s");
  EXPECT_EQ(exact_text(Seconds(5400 * 7)), "10.5h");
  const Refusals refused{{"1:30", "hours or minutes"}, {"1h30", "no unit"},       {"30min 1h", "one length"},
                         {"1h -5min", "one length"},   {"-1h5min", "one length"}, {"P2M", "months"},
                         {"1:30:00 PM", "not a unit"}, {"1e308d", "too large"},   {"", "finite number"}};
  for (const auto& test : refused)
    EXPECT_THAT(refusal_of([&] { parse_quantity<Seconds>(test.first); }), HasSubstr(test.second)) << test.first;
}

TEST(Spellings, Dates) {
  const Seconds expected(1715895000);
  for (const char* text : {"2024-05-16T21:30:00", "2024/5/16 21:30", "16.05.2024 21:30:00", "16 May 2024 9:30 PM",
                           "16-MAY-2024 21:30", "May 16, 2024, 9:30:00\u202fpm", "2024-05-16T21:30:00.000Z",
                           "2024-05-17 03:00:00+05:30", "2024-05-16 21:00 -0030", "2024-05-16 21:30:00 UTC"}) {
    EXPECT_EQ(parse_timestamp(text), expected) << text;
  }
  EXPECT_EQ(parse_timestamp("2024-05-16 12:00 AM"), parse_timestamp("2024-05-16"));
  for (const char* text : {"16.05.24", "2024-02-30", "2024-05-16 13:00 PM", "2024-05-16 21:30 CEST", "05/06/2024"})
    EXPECT_EQ(parse_timestamp(text), std::nullopt) << text;
}

TEST(Spellings, TheOrderOfDayAndMonthComesFromADateThatShowsIt) {
  EXPECT_EQ(jobs_in("submit,duration\n01/03/2024,1\n14/03/2024,1\n").at(1).submit, hours(13 * 24));
  EXPECT_EQ(jobs_in("submit,duration\n3/1/2024 1:00 PM,1\n3/14/2024 13:00,1\n").at(1).submit, hours(13 * 24));
  for (const char* text : {"submit,duration\n1/3/2024,1\n2/3/2024,1\n", "submit,duration\n13/3/2024,1\n3/14/2024,1\n"})
    EXPECT_THAT(trace_refusal(text), HasSubstr("order of day and month")) << text;
}

constexpr std::string_view sacct_header = "JobID|Submit|Start|Elapsed|Timelimit|AllocTRES\n";

std::string sacct_row(std::string_view id, int start, std::string_view times = "01:00:00|UNLIMITED") {
  return fmt::format("{}|1700000000|{}|{}|gres/gpu=1\n", id, 1700000000 + start, times);
}

TEST(Misreads, OfAJobNumberAsACommentAreReported) {
  const Scenario scenario = scenario_with_file(job_scenario, "jobs.trace", "id,duration\n# note, 1\n#1,5\n#2,5\nc,5\n");
  const SkippedRows skipped = std::get<JobList>(scenario.workload).skipped.at(0);
  EXPECT_EQ(skipped.count, 2);
  EXPECT_EQ(skipped.first, "line 3");
}

TEST(Misreads, OfCurlyQuotesAreRefusedInValidText) {
  const std::string message = refusal_of([] { field_of("{“name”: 1}"); });
  EXPECT_THAT(message, HasSubstr("straight double quotes"));
  EXPECT_TRUE(is_utf8(message));
}

TEST(Misreads, OfTablesAreRefusedWithTheirCause) {
  const std::string sacct(sacct_header);
  const Refusals refused{{"id,duration\na,10\nb,20\nTotal,30\n", "line 4: this looks like a row of totals"},
                         {"id,submit,duration\na,45352.33,1\nb,45353,1\n", "numbers for days"},
                         {"id,submit,duration\na,45352,1\nb,45353,1\n", "numbers for days"},
                         {"id,submit,duration\na,20240516,1\nb,20240517,1\n", "numbers for days"},
                         {"id,submit,duration\na,2024-02-30,1\n", "no date of the calendar"},
                         {"id,duration\na,10\nb,20\nSum,30\nMedian,15\n", "line 4: this looks like a row of totals"},
                         {"id,duration\na,10\nb,20\n,30\n", "looks like a row of totals"},
                         {"id,duration,gpus\na,7200,8\nb,72", "line 3: the file stops within this row"},
                         {"duration,id\n1,a\n#REF!,b\n", "line 3: duration"},
                         {"id,duration,user\na,1,Zo\xEB\n", "line 2: user is not UTF-8"},
                         {"PK\x03\x04", "workbook"},
                         {"JobID           JobName\n------------ ----------\n", "--parsable2"},
                         {sacct + sacct_row("7", 0, "1:30|UNLIMITED"), "line 2: elapsed"},
                         {sacct + sacct_row("7", 0, "01:00:00|2:00:00 AM"), "line 2: timelimit"},
                         {sacct + sacct_row("1.23457E+07", 0), "has rounded this"},
                         {sacct + sacct_row("7", 0, "01:00:00|UNLIMITED|cpu=1"), "more cells than the header"},
                         {"timestamp,duration,num_gpus\n2024-05-16,1,1\n9024-05-16,1,1\n", R"(its "submit" comes to)"}};
  for (const auto& [text, cause] : refused)
    EXPECT_THAT(trace_refusal(text), AllOf(HasSubstr("saved.txt"), HasSubstr(cause)));
  EXPECT_EQ(jobs_in("timestamp,duration,num_gpus,note\n2024-05-16,1,1,Zo\xEB\n").size(), 1)
      << "that column is not read";
}

TEST(Misreads, SlipsInJsonAndYamlNameTheirMend) {
  const Refusals refused{{R"({"a": [1, 2,]})", "remove the comma"},
                         {"{“a”: 1}", "straight double quotes"},
                         {R"({"a": "C:\data"})", "with / between"},
                         {"{\"a\": \"Zo\xEB\"}", "save the file as UTF-8"},
                         {R"({"a": {"b": NaN}})", "test.json: a.b: "},
                         {R"({"a": [0, 1e999]})", "test.json: a.1: "},
                         {" \n", "empty"}};
  for (const auto& test : refused) EXPECT_THAT(refusal_of([&] { field_of(test.first); }), HasSubstr(test.second));
  EXPECT_THAT(refusal_of([] { parse_yaml("a:\n\t- b: 1\n", "m.yaml"); }), HasSubstr("not tabs"));
  EXPECT_EQ(parse_yaml("a:\u00a01\n", "m.yaml").compact(), R"([{"a":1}])");
}

TEST(Duplicates, OfAJobsIdAreErrors) {
  EXPECT_THAT(trace_refusal("id,duration\na,1\nb,1\na,2\n"), HasSubstr(R"(line 4: id = "a": line 2 has this too)"));
  EXPECT_THAT(trace_refusal(std::string(sacct_header) + sacct_row("7", 5) + sacct_row("7", 5)),
              AllOf(HasSubstr("line 3"), HasSubstr("first at line 2")));
  for (const char* jobs :
       {R"([{"id": "1", "duration": 1}, {"id": 1, "duration": 2}])", R"([{"id": "1", "duration": 1}, {"duration": 2}])",
        R"([{"id": "a", "replicas": 2, "duration": 1}, {"id": "a-1", "duration": 2}])"}) {
    EXPECT_THAT(trace_refusal(jobs), HasSubstr("two jobs have the id")) << jobs;
  }
}

TEST(Duplicates, ARequeuedSlurmJobHasANameForEachRun) {
  const std::vector<Job> jobs = jobs_in(std::string(sacct_header) + sacct_row("7", 5) + sacct_row("7", 9000));
  EXPECT_EQ(std::pair(jobs.at(0).id, jobs.at(1).id), std::pair(std::string("7"), std::string("7#2")));
}

TEST(Duplicates, OfAKeyAreErrorsInAnyLetterCase) {
  for (const char* assignment :
       {R"(cluster.variability.spread={"A": 0.1, "a": 0.2})", R"(cluster.variability.profiles={"A": [1], "a": [2]})",
        R"(jobs.gpu_aliases={"X": "V100", "x": "T4"})", R"(jobs.list.0.speed={"V100": 1, "v100": 2})"}) {
    EXPECT_THAT(refusal_of([&] { scenario_of(job_scenario, {R"(jobs.list=[{"duration": 1}])", assignment}); }),
                HasSubstr("twice; keep one"));
  }
  const Scratch scratch;
  for (const char* text : {"NodeName=g1 CPUs=4 nodename=g2\n", "NodeName=g[1-2]\nNodeName=g2\n"})
    EXPECT_THAT(refusal_of([&] { calibrate::import_file(scratch.write("slurm.conf", text)); }),
                HasSubstr("given twice"))
        << text;
}

TEST(CsvCells, StayOneCellAndAreNoFormula) {
  EXPECT_EQ(csv_cell("plain"), "plain");
  EXPECT_EQ(csv_cell("-1.5"), "-1.5");
  EXPECT_EQ(csv_cell("=SUM(A1)"), "'=SUM(A1)");
  EXPECT_EQ(csv_cell("a,\"b\"\n"), R"("a,""b""?")");
  EXPECT_EQ(csv_cell("#7"), R"("#7")");
}

}  // namespace
}  // namespace gputwin
