#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

/// "0-3,6" gives 0, 1, 2, 3, 6, with leading zeros kept. Nothing if it is malformed or has more than `most` items.
std::optional<std::vector<std::string>> expand_numbers(std::string_view text, std::size_t most);

/// A Slurm host list: "g[01-02],login" gives g01, g02, login. Nothing in the same cases.
std::optional<std::vector<std::string>> expand_hosts(std::string_view text, std::size_t most);

/// The other way round, keeping the order.
std::string compress_hosts(const std::vector<std::string>& hosts);

/// Without its domain: logs give the short name where Slurm may give the full one. An address stays whole.
std::string_view short_host_name(std::string_view host);

}  // namespace gputwin::inline base
