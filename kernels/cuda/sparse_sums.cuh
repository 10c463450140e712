// A warp's share of a tile's sums, on tensor cores or on plain ones. `Add` takes one step.
// `ForEachRun` then calls `visit(row, column, run)` for a few neighbouring sums at a time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include <algorithm>
#include <type_traits>

#include "gridsnip/kernels/cuda/sparse_tile.cuh"
#include "gridsnip/kernels/pixel_types.h"

namespace gridsnip::cuda {

__device__ __forceinline__ int FirstRowOfWarp() { return threadIdx.x / kLanes * kWarpRows; }

template <typename Tile>
class TensorSums {
 public:
  __device__ __forceinline__ TensorSums() {
    ForEachFragment([&](int i, int j) { nvcuda::wmma::fill_fragment(sums_[i][j], 0.0F); });
  }

  __device__ __forceinline__ void Add(const typename Tile::Stage& stage) {
    using namespace nvcuda::wmma;
#pragma unroll
    for (int k = 0; k < Tile::kDepth; k += kSide) {
      fragment<matrix_a, kSide, kSide, kSide, T, row_major> features[kHigh];
      fragment<matrix_b, kSide, kSide, kSide, T, row_major> filters;
      ForEachFragment([&](int i, int j) {
        if (j == 0) {
          load_matrix_sync(features[i], &stage.features[FirstRowOfWarp() + i * kSide][k],
                           std::size(stage.features[0]));
        }
        if (i == 0) {
          load_matrix_sync(filters, &stage.filters[k][j * kSide], std::size(stage.filters[0]));
        }
        mma_sync(sums_[i][j], features[i], filters, sums_[i][j]);
      });
    }
  }

  // A fragment's layout is hidden, so it passes through the warp's own rows of `stage`.
  template <typename Visit>
  __device__ __forceinline__ void ForEachRun(typename Tile::Stage& stage, Visit visit) const {
    using Sums = Run<float, kSide / 2>;
    static_assert(kSide * kSide * sizeof(float) <= kWarpRows * sizeof(stage.features[0]));
    auto* scratch = reinterpret_cast<float*>(stage.features[FirstRowOfWarp()]);
    const int lane = threadIdx.x % kLanes;
    ForEachFragment([&](int i, int j) {
      __syncwarp();
      nvcuda::wmma::store_matrix_sync(scratch, sums_[i][j], kSide, nvcuda::wmma::mem_row_major);
      __syncwarp();
      const Sums run = reinterpret_cast<const Sums*>(scratch)[lane];
      visit(FirstRowOfWarp() + i * kSide + lane / 2, j * kSide + lane % 2 * (kSide / 2), run);
    });
  }

 private:
  using T = typename Tile::Value;
  static constexpr int kSide = 16;
  static constexpr int kHigh = kWarpRows / kSide;
  static constexpr int kWide = Tile::kColumns / kSide;

  template <typename Visit>
  static __device__ __forceinline__ void ForEachFragment(Visit visit) {
#pragma unroll
    for (int j = 0; j < kWide; ++j) {
#pragma unroll
      for (int i = 0; i < kHigh; ++i) visit(i, j);
    }
  }

  nvcuda::wmma::fragment<nvcuda::wmma::accumulator, kSide, kSide, kSide, float> sums_[kHigh][kWide];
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
  __device__ __forceinline__ void ForEachRun(typename Tile::Stage&, Visit visit) const {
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
