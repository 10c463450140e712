// Include before Highway. One target for each vector width keeps the build short, and the kernels
// hold vectors in arrays, which targets of unknown width do not allow.
#pragma once

#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_RVV | HWY_SCALAR)
