// A warp's share of a tile's sums, on tensor cores or on plain ones. `Add` takes one step.
// `ForEachRun` then calls `visit(row, column, run)` for a few neighbouring sums at a time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <type_traits>

#include "gridsnip/kernels/cuda/sparse_tile.cuh"
#include "gridsnip/kernels/pixel_types.h"

namespace gridsnip::cuda {

__device__ __forceinline__ int FirstRowOfWarp() { return threadIdx.x / kLanes * kWarpRows; }

// The layouts are those of "Matrix Fragments for mma.m16n8k16" in the PTX manual.
template <typename Tile>
class TensorSums {
 public:
  __device__ __forceinline__ void Add(const typename Tile::Stage& stage) {
    // Each lane names one row of the four 8 by 8 quarters.
    const int row = threadIdx.x % kSide;
    const int column = threadIdx.x % kLanes / kSide * kHalf;
#pragma unroll
    for (int k = 0; k < Tile::kDepth; k += kSide) {
      Quarters features[kHigh];
#pragma unroll
      for (int i = 0; i < kHigh; ++i) {
        features[i] = Load(&stage.features[FirstRowOfWarp() + i * kSide + row][k + column]);
      }
#pragma unroll
      for (int j = 0; j < kWide; j += 2) {
        const Quarters filters = LoadTransposed(&stage.filters[k + row][j * kHalf + column]);
#pragma unroll
        for (int i = 0; i < kHigh; ++i) {
          MultiplyAdd(features[i], filters.x, filters.y, sums_[i][j]);
          MultiplyAdd(features[i], filters.z, filters.w, sums_[i][j + 1]);
        }
      }
    }
  }

  template <typename Visit>
  __device__ __forceinline__ void ForEachRun(Visit visit) const {
    const int row = FirstRowOfWarp() + threadIdx.x % kLanes / 4;
#pragma unroll
    for (int j = 0; j < kWide; ++j) {
      const int column = j * kHalf + threadIdx.x % 4 * 2;
#pragma unroll
      for (int i = 0; i < kHigh; ++i) {
        const float4& sums = sums_[i][j];
        visit(row + i * kSide, column, Run<float, 2>{sums.x, sums.y});
        visit(row + i * kSide + kHalf, column, Run<float, 2>{sums.z, sums.w});
      }
    }
  }

 private:
  using T = typename Tile::Value;
  using Quarters = uint4;
  static constexpr int kSide = 16;
  static constexpr int kHalf = kSide / 2;
  static constexpr int kHigh = kWarpRows / kSide;
  static constexpr int kWide = Tile::kColumns / kHalf;

  static __device__ __forceinline__ Quarters Load(const T* row) {
    Quarters q;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(q.x), "=r"(q.y), "=r"(q.z), "=r"(q.w)
                 : "r"(SharedAddress(row))
                 : "memory");
    return q;
  }

  static __device__ __forceinline__ Quarters LoadTransposed(const T* row) {
    Quarters q;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(q.x), "=r"(q.y), "=r"(q.z), "=r"(q.w)
                 : "r"(SharedAddress(row))
                 : "memory");
    return q;
  }

  // 16 by 16 features times 16 by 8 filters, which come as their upper and lower half.
  static __device__ __forceinline__ void MultiplyAdd(const Quarters& features, uint32_t upper,
                                                     uint32_t lower, float4& sums) {
#if __CUDA_ARCH__ >= 800
#define GRIDSNIP_MMA(type)                                                              \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                            \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"                      \
      : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)                          \
      : "r"(features.x), "r"(features.y), "r"(features.z), "r"(features.w), "r"(upper), \
        "r"(lower))
    if constexpr (std::is_same_v<T, __half>) {
      GRIDSNIP_MMA("f16");
    } else {
      GRIDSNIP_MMA("bf16");
    }
#undef GRIDSNIP_MMA
#else
    const auto half_deep = [&](uint32_t top, uint32_t bottom, uint32_t filters) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, "
          "{%0,%1,%2,%3};"
          : "+f"(sums.x), "+f"(sums.y), "+f"(sums.z), "+f"(sums.w)
          : "r"(top), "r"(bottom), "r"(filters));
    };
    half_deep(features.x, features.y, upper);
    half_deep(features.z, features.w, lower);
#endif
  }

  float4 sums_[kHigh][kWide] = {};
};

template <typename Tile>
class PlainSums {
 public:
  __device__ __forceinline__ void Add(const typename Tile::Stage& stage) {
#pragma unroll 2
    for (int first = 0; first < Tile::kDepth; first += Tile::kPerChunk) {
      using Chunk = Run<T, Tile::kPerChunk>;
      Chunk features[kHigh];
#pragma unroll
      for (int i = 0; i < kHigh; ++i) {
        features[i] = reinterpret_cast<const Chunk&>(stage.features[Row(i)][first]);
      }
#pragma unroll
      for (int k = 0; k < Tile::kPerChunk; ++k) {
#pragma unroll
        for (int j = 0; j < kWide; ++j) {
          const Run<T, kRun> filters =
              reinterpret_cast<const Run<T, kRun>&>(stage.filters[first + k][Column(j)]);
#pragma unroll
          for (int i = 0; i < kHigh; ++i) AddProducts(features[i].values[k], filters, sums_[i][j]);
        }
      }
    }
  }

  template <typename Visit>
  __device__ __forceinline__ void ForEachRun(Visit visit) const {
#pragma unroll
    for (int j = 0; j < kWide; ++j) {
#pragma unroll
      for (int i = 0; i < kHigh; ++i) visit(Row(i), Column(j), sums_[i][j]);
    }
  }

 private:
  using T = typename Tile::Value;
  using Sum = RealFor<T>;
  static constexpr int kLanesAcross = Tile::kColumns > 16 ? 8 : 4;
  static constexpr int kLanesDown = kLanes / kLanesAcross;
  static constexpr int kRun = std::min(Tile::kColumns / kLanesAcross, Tile::kPerChunk);
  static constexpr int kHigh = kWarpRows / kLanesDown;
  static constexpr int kWide = Tile::kColumns / kLanesAcross / kRun;

  static __device__ __forceinline__ int Row(int i) {
    return FirstRowOfWarp() + i * kLanesDown + threadIdx.x % kLanes / kLanesAcross;
  }
  static __device__ __forceinline__ int Column(int j) {
    return (j * kLanesAcross + threadIdx.x % kLanesAcross) * kRun;
  }
  static __device__ __forceinline__ void AddProducts(Sum feature, const Run<T, kRun>& filters,
                                                     Run<Sum, kRun>& sums) {
#pragma unroll
    for (int n = 0; n < kRun; ++n) {
      sums.values[n] = fma(feature, static_cast<Sum>(filters.values[n]), sums.values[n]);
    }
  }

  Run<Sum, kRun> sums_[kHigh][kWide] = {};
};

// Turing's tensor cores have no bfloat16.
#if __CUDA_ARCH__ >= 800
template <typename T>
inline constexpr bool kOnTensorCores = sizeof(T) == 2;
#else
template <typename T>
inline constexpr bool kOnTensorCores = std::is_same_v<T, __half>;
#endif

template <typename Tile>
using WarpSums =
    std::conditional_t<kOnTensorCores<typename Tile::Value>, TensorSums<Tile>, PlainSums<Tile>>;

}  // namespace gridsnip::cuda
