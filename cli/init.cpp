#include <fmt/format.h>

#include <iostream>
#include <memory>

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace gputwin::cli {
namespace {

constexpr std::string_view starter = R"(// A scenario for gputwin: a cluster, and one workload. Change it, then try
//   gputwin check FILE            what it was understood as
//   gputwin run FILE --out out    how fast it trains; then `gputwin view out`, or open out/report.html
//   gputwin plan FILE             the best way to split it
{
  "version": 2,
  "name": "Llama 3.1 8B on two generations of GPUs",
  "cluster": {
    // Groups of like nodes. See `gputwin list gpus` and `gputwin list nodes`; rates are of each NIC, in each direction.
    "nodes": [
      {"name": "new", "count": 1, "gpu": "H100", "gpus": 8, "nics": 8, "nic_bandwidth": "400Gb/s"},
      {"name": "old", "count": 1, "gpu": "A100-SXM4-80GB", "gpus": 8, "nics": 8, "nic_bandwidth": "200Gb/s"}
    ],
    // Or roce, efa, slingshot, ethernet.
    "network": {"kind": "infiniband"}
  },
  // For a job queue, a collective or a recorded run in place of this, see `gputwin list examples`.
  "training": {
    // See `gputwin list models`, or give the path of a Hugging Face config.json.
    "model": "llama-3.1-8b",
    "sequence_length": 4096,
    "global_batch": 256,
    // The length of the whole run.
    "tokens": 1e10,
    // Also tp, pp, dp and more. `gputwin plan` keeps what is given here, and chooses the rest.
    "plan": {"zero": 1}
  }
}
)";

void init_command(const std::string& path, std::ostream& log) {
  const std::string shown = printable(path, 200);
  std::error_code missing;
  if (std::filesystem::exists(std::filesystem::symlink_status(path, missing)))
    throw InputError(fmt::format("{}: this exists already; name another file, as in `gputwin init other.json`", shown));
  write_file(path, std::string(starter));
  log << fmt::format("Wrote {0}. Next: gputwin run {0}\n", shown);
}

}  // namespace

void add_init_command(CLI::App& app) {
  const auto path = std::make_shared<std::string>("scenario.json");
  CLI::App& command = *app.add_subcommand("init", "Write a starter scenario");
  command.add_option("FILE", *path, "It must not exist yet")->capture_default_str();
  command.footer("Example: gputwin init && gputwin run scenario.json");
  command.callback([path] { init_command(*path, std::cerr); });
}

}  // namespace gputwin::cli
