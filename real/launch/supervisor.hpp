#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/process/process_tree.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

/// The files of a session through which a rank and its supervisor talk.
namespace session_file {
std::filesystem::path task(const std::filesystem::path& session, int rank);
std::filesystem::path record(const std::filesystem::path& session, int rank);
/// An exit status, a space and a message.
std::filesystem::path error(const std::filesystem::path& session, int rank);
/// Every rank's device, once they have been checked.
std::filesystem::path devices(const std::filesystem::path& session);
}  // namespace session_file

struct Supervision {
  std::filesystem::path session;
  Identity identity;
  /// By rank.
  std::vector<std::string> names;
  Seconds timeout;
};

struct Verdict {
  int status = 0;
  std::string message;
  /// One supervisor of a failed run gets to report it.
  bool reports = false;
};

/// Runs one rank as a child and watches it, and through the session all the others. The command gets the descriptor of
/// its heartbeat as a last argument. Returns once this rank has left its record, or for the first rank once all have;
/// or else, with the child gone, as soon as any rank has failed.
std::optional<Verdict> supervise_rank(Command command, const Supervision& watch);

}  // namespace gputwin::real
