#include "tests/support/in_a_folder.hpp"

#include "formats/output/recognition.hpp"

namespace gputwin {

std::string bytes_of(const std::filesystem::path& file) { return opening_of(file, std::string::npos); }

std::map<std::string, std::string> snapshot_of(const std::filesystem::path& folder) {
  std::map<std::string, std::string> all;
  for (const std::filesystem::path& path : std::filesystem::recursive_directory_iterator(folder))
    all[path.lexically_relative(folder)] = bytes_of(path);
  return all;
}

InAFolder::InAFolder() {
  write("step.json", R"({"cluster": {"nodes": [{"gpu": "A100", "gpus": 2}]},
                           "training": {"model": "gpt2", "global_batch": 4}})");
  write("queue.json", R"({"cluster": {"nodes": [{"gpu": "T4"}]}, "jobs": [{"id": "a", "duration": 5}]})");
}

Outcome InAFolder::gputwin(std::vector<std::string> words) const {
  words.insert(words.begin(), GPUTWIN_PROGRAM);
  return run_program(std::move(words), scratch.path());
}

void InAFolder::expect_success(const std::vector<std::string>& words) const {
  const Outcome outcome = gputwin(words);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

void InAFolder::expect_refusal(const std::vector<std::string>& words, const std::string& reason) const {
  const auto before = snapshot_of(scratch.path());
  const Outcome outcome = gputwin(words);
  EXPECT_EQ(outcome.status, 2) << words.front();
  EXPECT_THAT(outcome.err, testing::HasSubstr(reason));
  EXPECT_EQ(outcome.out, "");
  EXPECT_TRUE(snapshot_of(scratch.path()) == before) << words.front() << " changed the folder";
}

}  // namespace gputwin
