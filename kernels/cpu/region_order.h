#pragma once

#include <cstdint>
#include <vector>

#include "gridsnip/kernels/launch_tables.h"

namespace gridsnip::cpu {

// A job's regions, with those that lie close in a source close in the list, so that where they
// overlap they find their pixels in the cache. Empty when they are too cheap to be worth sorting.
std::vector<int32_t> NeighboursTogether(const LaunchTables& tables, size_t job,
                                        ElementType source_type);

}  // namespace gridsnip::cpu
