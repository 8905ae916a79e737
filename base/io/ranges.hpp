#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputwin::inline base {

/// Expands "0-3,6" to 0, 1, 2, 3, 6, with leading zeros kept. Gives nothing if the text is malformed or stands for more
/// than `most` items.
std::optional<std::vector<std::string>> expand_numbers(std::string_view text, std::size_t most);

/// Expands a Slurm host list such as "g[01-02],login" in the same way.
std::optional<std::vector<std::string>> expand_hosts(std::string_view text, std::size_t most);

/// Undoes `expand_hosts`, and keeps the order.
std::string compress_hosts(const std::vector<std::string>& hosts);

/// Drops the domain, because logs give the short name where Slurm may give the full one. An address stays whole.
std::string_view short_host_name(std::string_view host);

}  // namespace gputwin::inline base
