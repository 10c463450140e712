// Problems for the operations other than Sample. Their values are small multiples of a power of
// two, so that sums are exact in any order. docs/load.md has their shapes.
#pragma once

#include <cstdint>

#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

Problem MakeBackwardProblem(int64_t grids, Random& random);
Problem MakeRaggedProblem(int64_t rows, Random& random);
Problem MakeRulebookProblem(int64_t voxels, Random& random);
Problem MakeSparseProblem(int64_t voxels, Random& random);

}  // namespace gridsnip::load
