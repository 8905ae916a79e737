#pragma once

#include <filesystem>

#include "study/sweep/matrix.hpp"

namespace gputwin::study {

/// Reads a matrix file, which has the key "scenario". A scenario's own file gives a matrix with no axis yet.
Matrix load_matrix(const std::filesystem::path& path);

}  // namespace gputwin::study
