// Seeded calls that range over every region kind, option, layout and type.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gridsnip/tests/kernels/call.h"

namespace gridsnip::testing {

// Whole numbers that every floating type holds, and all but uint16 in full.
std::vector<double> RandomValues(uint64_t seed, ElementType type, size_t count);

// Every compiled kernel.
std::vector<KernelKey> AllKernelKeys();

Call RandomCall(uint64_t seed, KernelKey key);

// The same, with floating output and the fields of a backward pass.
Call RandomBackwardCall(uint64_t seed, KernelKey key);

std::string Describe(const Call& call);

}  // namespace gridsnip::testing
