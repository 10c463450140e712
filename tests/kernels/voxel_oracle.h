// Rulebooks and sparse sums by their definitions, slow and plain, with no help from the planners.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridsnip/tests/kernels/voxel_call.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {

// The call's options with a value for every dimension, and the padding that submanifold implies.
VoxelOptions FullOptions(const VoxelCall& call);

BuiltRulebook PlainRulebook(const VoxelCall& call);

// In float64, not rounded. A pair that is out of range is left out.
std::vector<double> PlainConvolution(const SparseCall& call);

std::string Describe(const VoxelCall& call);
std::string Describe(const SparseCall& call);

::testing::AssertionResult MatchesPlain(const VoxelCall& call, const BuiltRulebook& built);

// Whatever the status. Allows for one rounding to the type, after sums in at least float32.
::testing::AssertionResult SumsMatchPlain(const SparseCall& call, const SparseResult& result);
::testing::AssertionResult MatchesPlain(const SparseCall& call, const SparseResult& result);

}  // namespace gridsnip::testing
