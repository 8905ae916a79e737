#pragma once

#include <filesystem>

#include "study/sweep/matrix.hpp"

namespace gputwin::study {

/// A matrix file, which has the key "scenario"; or a scenario, which is a matrix with no axis yet.
Matrix load_matrix(const std::filesystem::path& path);

}  // namespace gputwin::study
