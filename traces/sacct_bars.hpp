#pragma once

#include <span>
#include <string_view>

#include "base/io/csv_rows.hpp"

namespace gputwin::traces {

/// sacct quotes nothing, so a bar in a job's name or constraint cuts that cell in two. This joins the parts again, by
/// the shapes of the cells around them, or throws an InputError that names the surplus cell.
void join_free_text(std::span<const std::string_view> columns, CsvRows& row);

}  // namespace gputwin::traces
