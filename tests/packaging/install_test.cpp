#include <fmt/format.h>

#include <set>
#include <sstream>

#include "base/io/files.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Installing : public testing::Test {
 protected:
  /// What it printed. It runs in the scratch folder, far from the checkout.
  [[nodiscard]] std::string output_of(const std::vector<std::string>& words) const {
    const Outcome outcome = run_program(words, scratch.path());
    EXPECT_EQ(outcome.status, 0) << words.front() << ": " << outcome.out << outcome.err;
    return outcome.out;
  }
  void run(const std::vector<std::string>& words) const { static_cast<void>(output_of(words)); }

  /// Installs, and then moves the whole tree.
  void install() const {
    run({GPUTWIN_CMAKE, "--install", build, "--prefix", scratch.path("first place")});
    fs::rename(scratch.path("first place"), prefix);
  }

  void pack(const std::string& kind) const {
    run({GPUTWIN_CPACK, "--config", build + "/CPackConfig.cmake", "-B", scratch.path(), "-G", kind});
  }

  [[nodiscard]] std::string file_starting(std::string_view start, std::string_view ending) const {
    for (const fs::path& path : fs::directory_iterator(scratch.path())) {
      if (path.filename().string().starts_with(start) && path.string().ends_with(ending)) return path;
    }
    throw std::runtime_error(fmt::format("no {}*{} was made", start, ending));
  }

  void expect_examples_to_run(const std::string& under) const {
    const std::string gputwin = under + "/bin/gputwin";
    EXPECT_THAT(output_of({gputwin, "list", "examples"}),
                HasSubstr(fs::canonical(under).string() + "/share/gputwin/scenarios"));
    EXPECT_THAT(output_of({gputwin, "run", "mixed-equal"}), HasSubstr("Step time"));
    EXPECT_THAT(output_of({gputwin, "run", "slurm-replay"}), HasSubstr("Makespan"));
    EXPECT_THAT(output_of({gputwin, "real", "--help"}), HasSubstr("--backend"));
  }

  Scratch scratch;
  std::string build = fs::path(GPUTWIN_PROGRAM).parent_path();
  std::string prefix = scratch.path("opt");
};

TEST_F(Installing, GivesAProgramThatFindsEveryExampleAndItsFiles) {
  install();
  expect_examples_to_run(prefix);
  const std::string gputwin = prefix + "/bin/gputwin";
  for (const Field& example : field_of(output_of({gputwin, "list", "examples", "--json"})).items()) {
    const std::string name = example["name"].text();
    if (!name.starts_with("sweep/") && !name.starts_with("plan/")) run({gputwin, "check", name});
  }
}

TEST_F(Installing, LetsAnOutsideProgramRegisterAPolicy) {
  install();
  run({GPUTWIN_CMAKE, "-S", prefix + "/share/gputwin/packaging/own-policy", "-B", "outside",
       "-DCMAKE_PREFIX_PATH=" + prefix, std::string("-DCMAKE_CXX_COMPILER=") + GPUTWIN_COMPILER});
  run({GPUTWIN_CMAKE, "--build", "outside"});
  // (300 + 400 + 420) / 3, and (20 + 120 + 420) / 3.
  EXPECT_EQ(output_of({"outside/own-policy"}), "fifo: 373 s\nshortest-first: 187 s\n");
}

TEST_F(Installing, GivesExactlyTheHeadersThatThePublicOneReaches) {
  install();
  fs::rename(prefix + "/include/gputwin", scratch.path("headers"));
  std::set<std::string> installed;
  for (const auto& entry : fs::recursive_directory_iterator(scratch.path("headers"))) {
    if (entry.is_regular_file()) installed.insert(entry.path().lexically_relative(scratch.path()));
  }
  // The compiler lists what it includes. Other libraries' headers need not be found for that.
  std::istringstream words(
      output_of({GPUTWIN_COMPILER, "-std=c++20", "-MM", "-MG", "-Iheaders", "headers/gputwin.hpp"}));
  std::set<std::string> reached;
  for (std::string word; words >> word;) {
    if (word.starts_with("headers/")) reached.insert(word);
  }
  EXPECT_EQ(installed, reached);
  EXPECT_THAT(installed, testing::Each(Not(testing::ContainsRegex("/(format|compiler|books|engine)/"))));
}

TEST_F(Installing, MakesDebianPackagesThatNameTheirLibraries) {
  if (!has_program("dpkg-shlibdeps") || !has_program("file") ||
      run_program({"dpkg", "-s", "libsimgrid-dev"}).status != 0)
    GTEST_SKIP() << "needs dpkg-dev, file and Debian's SimGrid";
  pack("DEB");
  const std::string package = file_starting("gputwin_", ".deb");
  EXPECT_THAT(output_of({"dpkg-deb", "--field", package, "Depends"}),
              AllOf(HasSubstr("libsimgrid"), HasSubstr("libfmt"), HasSubstr("coinor-libclp"), Not(HasSubstr("libgl"))));
  run({"dpkg-deb", "--extract", package, "root"});
  expect_examples_to_run(scratch.path("root/usr"));
}

TEST_F(Installing, MakesAnArchiveThatCarriesItsLibraries) {
  if (!has_program("patchelf")) GTEST_SKIP() << "needs patchelf";
  pack("TGZ");
  fs::create_directory(prefix);
  run({"tar", "-xf", file_starting("gputwin-", ".tar.gz"), "--strip-components=1", "-C", prefix});
  expect_examples_to_run(prefix);
  std::istringstream libraries(output_of({"ldd", prefix + "/bin/gputwin"}));
  for (std::string line; std::getline(libraries, line);) {
    EXPECT_THAT(line, testing::AnyOf(HasSubstr(prefix),
                                     testing::ContainsRegex("ld-linux|vdso|lib(c|m|dl|rt|pthread|gcc_s|stdc..)\\.so")));
  }
}

}  // namespace
}  // namespace gputwin
