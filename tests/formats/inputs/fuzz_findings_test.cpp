#include <fstream>
#include <sstream>

#include "base/io/files.hpp"
#include "base/text.hpp"
#include "fuzz/parsers.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {
namespace fs = std::filesystem;

bool accepts_file(std::string_view parser, const fs::path& path) {
  const Scratch scratch;
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return fuzz::feed(parser, bytes.str(), scratch.path());
}

/// A harness that refused everything would find nothing.
TEST(Fuzzing, EachParserAcceptsItsFirstSeed) {
  std::vector<std::string> seeded;
  for (const std::string& line : split_names(read_text_file(source_path("fuzz/seeds.txt")), '\n')) {
    if (line.starts_with('#')) continue;
    const auto words = split_names(line, ' ');
    EXPECT_TRUE(accepts_file(seeded.emplace_back(words.at(0)), source_path(words.at(1)))) << line;
  }
  EXPECT_THAT(seeded, testing::ElementsAreArray(fuzz::parser_names()));
}

TEST(Fuzzing, WhatItFoundStaysMended) {
  int findings = 0;
  for (const auto& file : fs::recursive_directory_iterator(source_path("fuzz/findings"))) {
    if (!file.is_regular_file()) continue;
    ++findings;
    EXPECT_NO_THROW(accepts_file(file.path().parent_path().filename().string(), file.path())) << file.path();
  }
  EXPECT_GT(findings, 0);
}

}  // namespace
}  // namespace gputwin
