#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/process/process_tree.hpp"
#include "real/session/rendezvous.hpp"

namespace gputwin::real {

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
  /// Messages call each rank by its name.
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
