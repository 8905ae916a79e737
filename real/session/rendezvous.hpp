#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"

namespace gputwin::real {

struct Identity {
  int rank = 0;
  int ranks = 1;
};

/// Reads what `mpirun`, `srun` or our own launcher put in the environment. A process that was started alone has none.
std::optional<Identity> launched_identity();

std::optional<std::string> read_if_present(const std::filesystem::path& path);
/// Readers see all of it or none. Returns false if `replaces` is false and the file exists.
bool write_atomically(const std::filesystem::path& path, std::string_view bytes, bool replaces = true);

/// Passes small messages between the ranks of a run, through a folder that they all see. It works under any launcher,
/// needs no MPI and opens no port. Nothing that is timed goes through it.
class Rendezvous {
 public:
  /// `idle` is called again and again during a wait, and may throw to end it.
  Rendezvous(std::filesystem::path folder, Identity identity, std::function<void()> idle);

  [[nodiscard]] int rank() const { return identity_.rank; }
  [[nodiscard]] int ranks() const { return identity_.ranks; }
  /// Every rank calls this in the same order. It returns what each gave, in the order of the ranks.
  std::vector<std::string> share(std::string_view bytes);

 private:
  [[nodiscard]] std::string await(const std::string& name) const;

  std::filesystem::path folder_;
  Identity identity_;
  std::function<void()> idle_;
  int round_ = 0;
};

struct Session {
  std::filesystem::path folder;
  /// Each rank's host is at the rank's position.
  std::vector<std::string> hosts;
};

std::filesystem::path rendezvous_folder(const std::filesystem::path& folder);
/// Removes what sessions have left at a rendezvous place, and the place if that was all.
void clear_sessions(const std::filesystem::path& place);

/// Waits until every rank has come to `place`, whatever an earlier run left there. Names those that do not come in
/// time.
Session open_session(const std::filesystem::path& place, Identity identity, Seconds timeout);

/// Removes what `write_atomically` leaves in a folder when its process is killed.
void clear_drafts(const std::filesystem::path& folder);

}  // namespace gputwin::real
