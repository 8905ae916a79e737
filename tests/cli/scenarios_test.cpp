#include "base/io/files.hpp"
#include "tests/support/support.hpp"

namespace gputwin::cli {
namespace {
namespace fs = std::filesystem;

std::vector<std::string> example_names() {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(source_path("scenarios"))) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" && file.stem().extension() != ".schema") names.push_back(file.stem());
  }
  std::ranges::sort(names);
  return names;
}

class Example : public testing::TestWithParam<std::string> {};

TEST_P(Example, RunsAgainFromItsOutput) {
  const std::string path = source_path("scenarios/" + GetParam() + ".json");
  const Scratch scratch;
  const Outcome first = run_gputwin({"run", path, "--out", scratch.path()});
  ASSERT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.err, testing::Not(testing::HasSubstr("warning")));
  EXPECT_EQ(run_gputwin({"run", scratch.path("scenario.json"), "--json"}).out,
            read_text_file(scratch.path("result.json")));
}

INSTANTIATE_TEST_SUITE_P(Scenarios, Example, testing::ValuesIn(example_names()), [](const auto& named) {
  std::string name = named.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace gputwin::cli
