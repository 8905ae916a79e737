#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/io/descriptor.hpp"
#include "base/io/files.hpp"
#include "tests/support/support.hpp"

namespace gputwin {
namespace {
namespace fs = std::filesystem;
using testing::ElementsAre;

class FailedWrites : public testing::Test {
 protected:
  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> all;
    for (const auto& file : fs::directory_iterator(scratch.path())) all.insert(file.path().filename());
    return all;
  }

  void expect_only_the_earlier_file() const {
    EXPECT_THAT(names(), ElementsAre("result"));
    EXPECT_EQ(read_text_file(earlier), "earlier");
  }

  /// Ends the process, with status 2 after a refusal.
  [[noreturn]] void write_and_exit() const {
    try {
      write_files(scratch.path(), {{"result", "new"}, {"timeline", std::string(std::size_t{1} << 20U, 'x')}});
    } catch (const InputError&) {
      _exit(2);
    }
    _exit(0);
  }

  /// To the writer, a limit on the size of files is a full disk.
  [[noreturn]] void write_without_room() const {
    const rlimit room{4096, 4096};
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    setrlimit(RLIMIT_FSIZE, &room);
    write_and_exit();
  }

  /// Root may write anywhere, so it becomes nobody.
  [[noreturn]] void write_without_rights() const {
    if (geteuid() == 0 && setuid(65534) != 0) _exit(1);
    write_and_exit();
  }

  /// The kernel sends the signal when the first file appears in the folder.
  [[noreturn]] void write_with_ctrl_c() const {
    const Descriptor folder(open(scratch.path().c_str(), O_RDONLY));
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    // The program has such an idle thread, of its BLAS library.
    std::thread(pause).detach();
    fcntl(folder.number(), F_SETSIG, SIGINT);
    if (fcntl(folder.number(), F_NOTIFY, DN_CREATE) != 0) _exit(no_notices);
    write_and_exit();
  }

  static constexpr int no_notices = 77;
  Scratch scratch;
  std::string earlier = scratch.write("result", "earlier");
};

TEST_F(FailedWrites, AFullDiskKeepsTheEarlierResult) {
  EXPECT_EXIT(write_without_room(), testing::ExitedWithCode(2), "");
  expect_only_the_earlier_file();
}

TEST_F(FailedWrites, AnUnwritableFolderKeepsTheEarlierResult) {
  fs::permissions(scratch.path(), fs::perms(0555));
  EXPECT_EXIT(write_without_rights(), testing::ExitedWithCode(2), "");
  fs::permissions(scratch.path(), fs::perms::owner_all);
  expect_only_the_earlier_file();
}

TEST_F(FailedWrites, CtrlCWaitsUntilTheFilesAreWhole) {
  int status = 0;
  const auto noted = [&](int ending) { return (status = ending) != 0; };
  EXPECT_EXIT(write_with_ctrl_c(), noted, "");
  if (testing::ExitedWithCode(no_notices)(status)) GTEST_SKIP() << "needs F_NOTIFY";
  EXPECT_TRUE(testing::KilledBySignal(SIGINT)(status));
  EXPECT_THAT(names(), ElementsAre("result", "timeline"));
  EXPECT_EQ(read_text_file(earlier), "new");
  EXPECT_EQ(fs::file_size(scratch.path("timeline")), 1U << 20U);
}

TEST_F(FailedWrites, ALinkAPipeAndPermissionsSurvive) {
  fs::permissions(earlier, fs::perms(0600));
  fs::create_symlink(earlier, scratch.path("link"));
  ASSERT_EQ(mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  const Descriptor reader(open(scratch.path("pipe").c_str(), O_RDONLY | O_NONBLOCK));
  write_files(scratch.path(), {{"link", "new"}, {"pipe", "piped"}});
  std::string piped;
  EXPECT_TRUE(reader.read_all(piped));
  EXPECT_EQ(piped, "piped");
  EXPECT_TRUE(fs::is_symlink(scratch.path("link")));
  EXPECT_EQ(read_text_file(earlier), "new");
  EXPECT_EQ(fs::status(earlier).permissions(), fs::perms(0600));
}

}  // namespace
}  // namespace gputwin
