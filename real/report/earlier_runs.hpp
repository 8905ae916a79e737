#pragma once

#include <filesystem>
#include <ostream>

#include "formats/output/own_files.hpp"

namespace gputwin::real {

// A run that fails must neither destroy the result before it, nor leave that to be taken for its own. Its jobs must not
// find the checkpoints of earlier ones, and what a job's command wrote is never deleted.

/// Throws InputError if the run needs a subfolder whose name the user has taken.
void check_subfolders(const std::filesystem::path& folder, bool has_jobs);

/// Moves the files of the folder's run into `earlier-result/` if it has a result, or else into `earlier-run-N/` if its
/// jobs had started. The coming run's `scenario` takes the place of that run's.
void set_earlier_run_aside(const OwnFiles& files, const OutputFile& scenario, std::ostream& log);

/// Removes `earlier-result/`. If it holds anything that gputwin did not write, it becomes `earlier-run-N/`.
void drop_earlier_result(const OwnFiles& files, std::ostream& log);

/// Makes `jobs/`, with a mark that lets a later run move it.
void make_jobs_folder(const std::filesystem::path& folder);

}  // namespace gputwin::real
