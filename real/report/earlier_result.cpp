#include "real/report/earlier_result.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/format/out_folder.hpp"
#include "core/io/files.hpp"

namespace gputwin::real {
namespace fs = std::filesystem;
namespace {

constexpr const char* aside_folder = "earlier-result";

}  // namespace

void set_earlier_result_aside(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder / "result.json", error)) return;
  const fs::path aside = folder / aside_folder;
  drop_earlier_result(folder);
  if (fs::exists(aside, error))
    throw InputError(fmt::format("{}: the run would replace this; choose another --out", aside.string()));
  // The ranks may be about to read scenario.json, so it is copied.
  write_files(aside, {{std::string(own_folder_mark), ""}});
  fs::copy_file(folder / "scenario.json", aside / "scenario.json", error);
  for (const char* name : {"result.json", "timeline.json", "report.html", "run.json"})
    fs::rename(folder / name, aside / name, error);
  if (has_own_jobs_csv(folder)) fs::rename(folder / "jobs.csv", aside / "jobs.csv", error);
  if (fs::exists(folder / "jobs" / own_folder_mark, error)) fs::rename(folder / "jobs", aside / "jobs", error);
}

void drop_earlier_result(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(folder / aside_folder / own_folder_mark, ignored)) fs::remove_all(folder / aside_folder, ignored);
}

}  // namespace gputwin::real
