#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/process/command.hpp"
#include "base/units.hpp"
#include "real/session/messages.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

/// Works out from the supervisors' reports whether a run is stuck, and who holds it up. It compares no two hosts'
/// clocks.
class HangDetector {
 public:
  HangDetector(std::vector<std::string> names, Seconds timeout);

  void update(int rank, const RankStatus& status, Seconds now);
  /// Gives nothing as long as some rank has got work done within the timeout.
  [[nodiscard]] std::optional<std::string> diagnosis(Seconds now) const;

 private:
  struct Latest {
    RankStatus status{.beat = -1};
    /// The beat last changed at this time.
    Seconds at;
  };

  std::vector<std::string> names_;
  Seconds timeout_;
  std::vector<Latest> latest_;
};

/// A rank and its supervisor talk through these files of a session.
namespace session_file {
std::filesystem::path task(const std::filesystem::path& session, int rank);
std::filesystem::path record(const std::filesystem::path& session, int rank);
/// It holds an exit status, a space and a message.
std::filesystem::path error(const std::filesystem::path& session, int rank);
/// It lists every rank's device, once they have been checked.
std::filesystem::path devices(const std::filesystem::path& session);
}  // namespace session_file

struct Supervision {
  std::filesystem::path session;
  Identity identity;
  std::vector<std::string> names;
  Seconds timeout;
};

struct RankFailure {
  int status = 0;
  std::string message;
  /// One supervisor of a failed run gets to report it.
  bool reports = false;
};

/// Runs one rank as a child and watches it, and through the session all the others. The command gets the descriptor of
/// its heartbeat as a last argument. Returns once this rank has left its record, or for the first rank once all have;
/// or else, with the child gone, as soon as any rank has failed.
std::optional<RankFailure> supervise_rank(Command command, const Supervision& supervision);

}  // namespace gputwin::real
