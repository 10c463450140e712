#pragma once

// Marks the rules that the host and both kernels share.
#ifdef __CUDACC__
#define GRIDSNIP_SHARED __host__ __device__ __forceinline__
#else
#define GRIDSNIP_SHARED inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__
#define GRIDSNIP_UNROLL _Pragma("unroll")
#else
#define GRIDSNIP_UNROLL
#endif

namespace gridsnip {

template <typename T>
GRIDSNIP_SHARED constexpr T DivideUp(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace gridsnip
