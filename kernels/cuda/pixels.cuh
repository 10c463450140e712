// Reading and writing each pixel type on a GPU.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "gridsnip/kernels/pixel_types.h"

namespace gridsnip::cuda {

using Pixels = PixelTypes<__half, __nv_bfloat16>;

// `from + steps * stride` in one instruction. The compiler makes three of `mad.wide`.
template <typename T>
__device__ __forceinline__ T* Step(T* from, uint32_t stride, uint32_t steps = 1) {
  T* to;
  asm("{.reg .u32 low, high; mov.b64 {low, high}, %3;"
      " mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;"
      " mov.b64 %0, {low, high};}"
      : "=l"(to)
      : "r"(stride), "r"(steps * uint32_t{sizeof(T)}), "l"(from));
  return to;
}

template <typename Real, typename Pixel>
__device__ __forceinline__ Real Load(const Pixel* pixel) {
  return static_cast<Real>(static_cast<RealFor<Pixel>>(__ldg(pixel)));
}

// Integers round to nearest and saturate, and NaN becomes 0. The store streams, so that an output
// does not push the sources out of the cache.
template <typename Pixel, typename Real>
__device__ __forceinline__ void Store(Pixel* pixel, Real value) {
  if constexpr (std::is_integral_v<Pixel>) {
    __stcs(pixel, static_cast<Pixel>(
                      min(__float2uint_rn(value), uint32_t{std::numeric_limits<Pixel>::max()})));
  } else {
    __stcs(pixel, static_cast<Pixel>(static_cast<RealFor<Pixel>>(value)));
  }
}

}  // namespace gridsnip::cuda
