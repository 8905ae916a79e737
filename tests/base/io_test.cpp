#include <random>

#include "base/io/files.hpp"
#include "base/io/quantity_text.hpp"
#include "base/io/table.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Quantities, TellBitsFromBytesAndDecimalFromBinary) {
  EXPECT_EQ(parse_quantity<Bandwidth>("200Gb/s"), gigabytes_per_second(25));
  EXPECT_EQ(parse_quantity<Bandwidth>("25 GB/s"), gigabytes_per_second(25));
  EXPECT_EQ(parse_quantity<Bandwidth>("10Gbps"), gigabytes_per_second(1.25));
  EXPECT_EQ(parse_quantity<Bytes>("80GiB"), gibibytes(80));
  EXPECT_EQ(parse_quantity<Bytes>("80GB"), Bytes(80e9));
  EXPECT_EQ(parse_quantity<Seconds>("6min"), Seconds(360));
  EXPECT_EQ(parse_quantity<Watts>("300"), Watts(300));
}

TEST(Quantities, RefuseWhatIsAmbiguous) {
  for (const char* text : {"200", "200gb/s", "1,5GB/s", "fast", "", "inf GB/s", "1e999GB/s", "5 GiB"}) {
    EXPECT_THAT(refusal_of([&] { parse_quantity<Bandwidth>(text); }), HasSubstr("200Gb/s")) << text;
  }
}

TEST(Quantities, ExactTextReadsBackExactly) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const double value = std::ldexp(static_cast<double>(random() % 100'000), static_cast<int>(random() % 60) - 30);
    EXPECT_EQ(parse_quantity<Seconds>(exact_text(Seconds(value))).value(), value);
    EXPECT_EQ(parse_quantity<Bandwidth>(exact_text(Bandwidth(value))).value(), value);
  }
}

TEST(Quantities, PrintWithThreeDigits) {
  EXPECT_EQ(to_text(Seconds(0.99996)), "1.00 s");
  EXPECT_EQ(to_text(hours(60)), "2.50 days");
  EXPECT_EQ(to_text(gibibytes(79.65)), "79.7 GiB");
  EXPECT_EQ(count_text(8'030'261'248), "8.03 B");
  EXPECT_EQ(grouped_text(1'234'567), "1,234,567");
}

TEST(JsonText, RefusesRepeatedKeysBrokenSyntaxAndDeepNesting) {
  EXPECT_THAT(refusal_of([] { field_of(R"({"a": [1, {"b": 1, "b": 2}]})"); }),
              HasSubstr("a.1.b: this key is given twice"));
  EXPECT_THAT(refusal_of([] { field_of("{\n\"a\": 1,\n}"); }), AllOf(HasSubstr("test.json"), HasSubstr("line 3")));
  EXPECT_THAT(refusal_of([] { field_of(std::string(100'000, '[')); }), HasSubstr("levels deep"));
}

TEST(JsonText, SetsAndRemovesByPath) {
  Json json = Json::parse(R"({"a": [{"b": 1}], "c": 2})", "");
  json.set_path("a.0.b", 5);
  json.set_path("d.e", "x");
  json.set_path("c", Json());
  EXPECT_EQ(json.compact(), R"({"a":[{"b":5}],"d":{"e":"x"}})");
  EXPECT_THAT(refusal_of([&] { json.set_path("a.7.b", 1); }), HasSubstr("a is a list of 1"));
  EXPECT_THAT(refusal_of([&] { json.set_path("d.e.f", 1); }), HasSubstr("has no keys"));
}

TEST(Tables, ReadAlikeHoweverTheyWereSaved) {
  for (const char* text : {"gpu,forward_s\nA,1.5\n", "GPU;Forward S\r\nA;1,5\r\n;\r\n",
                           "Timings\n\nforward_s\tgpu\n1.5\t A", "# note\n\"gpu\",\"forward_s\",\n\"A\",\"1,5\",\n"}) {
    const Table table(text, "t.csv", {"gpu", "forward_s"});
    ASSERT_EQ(table.rows(), 1) << text;
    EXPECT_EQ(table.text(0, "gpu"), "A");
    EXPECT_EQ(table.number(0, "forward_s", 0, 9), 1.5);
  }
}

TEST(Tables, NameTheLineOfAFault) {
  const auto read = [](const char* text) {
    return refusal_of([&] { EXPECT_GE(Table(text, "t.csv", {"a", "b"}).number(0, "b", 0, 1e6), 0); });
  };
  EXPECT_THAT(read("a,b\n\n1,x\n"), HasSubstr("t.csv: line 3: b = \"x\""));
  EXPECT_THAT(read("a,b\n1,2,3\n"), HasSubstr("line 2: 3 cells under 2 columns"));
  EXPECT_THAT(read("a,b\n1,\"1,234\"\n"), HasSubstr("thousands or decimals"));
  EXPECT_THAT(read("a,b\n1,\"2\n"), HasSubstr("never closed"));
  EXPECT_THAT(read("a,c\n1,2\n"), HasSubstr("no column \"b\""));
  EXPECT_THAT(read("a,b,B\n1,2,3\n"), HasSubstr("given twice"));
}

TEST(Files, DecodeByteOrderMarks) {
  using namespace std::string_literals;
  const Scratch scratch;
  EXPECT_EQ(read_text_file(scratch.write("utf8", "\xEF\xBB\xBFok")), "ok");
  EXPECT_EQ(read_text_file(scratch.write("utf16", "\xFF\xFEo\0\xB5\0"s)), "oµ");
}

TEST(Files, AreReplacedAllOrNone) {
  const Scratch scratch;
  const std::string kept = scratch.write("first", "old");
  std::filesystem::create_directory(scratch.path("second"));
  EXPECT_THAT(refusal_of([&] { write_files(scratch.path(), {{"first", "new"}, {"second", "new"}}); }),
              HasSubstr("second"));
  EXPECT_EQ(read_text_file(kept), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch.path()), {}), 2);
}

}  // namespace
}  // namespace gputwin
