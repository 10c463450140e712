// A sparse convolution is one matrix product. Row o of its left side is the features of o's
// neighbours, tap after tap, with zeros for those that are missing; its right side is the filters
// as they lie in memory. A block takes a tile of the result, and gathers both sides a step at a
// time.
#pragma once

#include <cstdint>

#include "gridsnip/kernels/fault.h"

namespace gridsnip::cuda {

struct SparseJob {
  const void* features;
  const void* filters;
  const void* bias;
  const int32_t* neighbours;
  void* output;
  Fault* fault;
  uint32_t inputs;
  uint32_t outputs;
  int32_t taps;
  int32_t in_channels;
  int32_t out_channels;
  bool relu;
  // Whether every row starts at a multiple of kChunkBytes.
  bool features_aligned;
  bool filters_aligned;
  bool output_aligned;
};

inline constexpr int kChunkBytes = 16;
inline constexpr int kLanes = 32;
// A warp owns this many outputs, with all of the tile's channels.
inline constexpr int kWarpRows = 32;

template <typename T, int kCount>
struct alignas(kCount * sizeof(T)) Run {
  T values[kCount];
};

template <typename T, int kTileColumns>
struct SparseTile {
  using Value = T;
  static constexpr int kColumns = kTileColumns;
  static constexpr int kWarps = 4;
  static constexpr int kThreads = kWarps * kLanes;
  static constexpr int kRows = kWarps * kWarpRows;
  // Each tap's channels are padded to whole chunks.
  static constexpr int kPerChunk = kChunkBytes / sizeof(T);
  static constexpr int kStepChunks = kColumns > 64 ? 4 : 8;
  static constexpr int kDepth = kStepChunks * kPerChunk;
  static constexpr int kStages = kColumns > 64 ? 3 : 2;

  // Rows are a chunk longer than they need be, so that they start in different banks.
  struct alignas(128) Stage {
    T features[kRows][kDepth + kPerChunk];
    T filters[kDepth][kColumns + kPerChunk];
  };
  static constexpr int kSharedBytes = kStages * sizeof(Stage);
};

__device__ __forceinline__ uint32_t SharedAddress(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Copies the first `count` values of a chunk, and fills the rest with zeros. An aligned chunk is
// whole or empty, and is copied in the background.
template <typename T>
__device__ __forceinline__ void StartCopy(T* to, const T* from, int count, bool aligned) {
#if __CUDA_ARCH__ >= 800
  if (aligned) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress(to)),
                 "l"(from), "r"(count > 0 ? kChunkBytes : 0)
                 : "memory");
    return;
  }
#endif
  using Chunk = Run<T, kChunkBytes / sizeof(T)>;
  Chunk chunk;
#pragma unroll
  for (int i = 0; i < kChunkBytes / sizeof(T); ++i)
    chunk.values[i] = i < count ? __ldg(from + i) : T{};
  *reinterpret_cast<Chunk*>(to) = chunk;
}

// Follows one chunk of each step along the taps and their channels.
template <typename Tile>
class ChunkCursor {
 public:
  __device__ __forceinline__ ChunkCursor(const SparseJob& job, int chunk)
      : padded_(DivideUp(job.in_channels, Tile::kPerChunk) * Tile::kPerChunk),
        tap_step_(Tile::kDepth / padded_),
        channel_step_(Tile::kDepth % padded_),
        tap(chunk * Tile::kPerChunk / padded_),
        channel(chunk * Tile::kPerChunk % padded_) {}

  __device__ __forceinline__ void Advance() {
    tap += tap_step_;
    channel += channel_step_;
    if (channel < padded_) return;
    channel -= padded_;
    ++tap;
  }

 private:
  int padded_;
  int tap_step_;
  int channel_step_;

 public:
  int tap;
  int channel;
};

// Each warp gathers its own rows.
template <typename Tile>
class FeatureLoader {
 public:
  __device__ __forceinline__ FeatureLoader(const SparseJob& job, uint32_t first_output)
      : job_(job), cursor_(job, Chunk()), first_output_(first_output + FirstRow()) {
    ReadNeighbours();
  }

  // False, having copied nothing, when the warp has no neighbour in this step.
  __device__ __forceinline__ bool StartStep(typename Tile::Stage& stage) {
    bool any = false;
    bool bad = false;
#pragma unroll
    for (const uint32_t input : inputs_) {
      any |= input < job_.inputs;
      bad |= input + 1 > job_.inputs;
    }
    if (bad) Report(job_.fault, {Problem::kBadNeighbour, cursor_.tap});
    any = __any_sync(~0U, any);
    if (any) job_.features_aligned ? Copy(stage, true) : Copy(stage, false);
    cursor_.Advance();
    ReadNeighbours();
    return any;
  }

 private:
  using T = typename Tile::Value;
  static constexpr int kRowStep = kLanes / Tile::kStepChunks;
  static constexpr int kOwnRows = kWarpRows / kRowStep;

  static __device__ __forceinline__ int Chunk() { return threadIdx.x % Tile::kStepChunks; }
  static __device__ __forceinline__ int FirstRow() {
    return threadIdx.x / kLanes * kWarpRows + threadIdx.x % kLanes / Tile::kStepChunks;
  }

  // A step ahead, so that the copies do not wait for them.
  __device__ __forceinline__ void ReadNeighbours() {
    const int32_t* from = job_.neighbours + int64_t{cursor_.tap} * job_.outputs + first_output_;
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      const bool exists = cursor_.tap < job_.taps && first_output_ + i * kRowStep < job_.outputs;
      inputs_[i] = exists ? __ldg(from + i * kRowStep) : -1;
    }
  }

  __device__ __forceinline__ void Copy(typename Tile::Stage& stage, bool aligned) const {
    const T* channels = static_cast<const T*>(job_.features) + cursor_.channel;
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      const bool present = inputs_[i] < job_.inputs;
      StartCopy(
          &stage.features[FirstRow() + i * kRowStep][Chunk() * Tile::kPerChunk],
          channels + uint64_t{present ? inputs_[i] : 0} * static_cast<uint32_t>(job_.in_channels),
          present ? job_.in_channels - cursor_.channel : 0, aligned);
    }
  }

  const SparseJob& job_;
  ChunkCursor<Tile> cursor_;
  uint32_t first_output_;
  uint32_t inputs_[kOwnRows];
};

// A team of threads copies the rows of filters that meet one chunk of features.
template <typename Tile>
class FilterLoader {
 public:
  __device__ __forceinline__ FilterLoader(const SparseJob& job, int first_column)
      : job_(job), cursor_(job, threadIdx.x / kTeam), first_column_(first_column) {}

  __device__ __forceinline__ void StartStep(typename Tile::Stage& stage) {
    job_.filters_aligned ? Copy(stage, true) : Copy(stage, false);
    cursor_.Advance();
  }

 private:
  using T = typename Tile::Value;
  static constexpr int kTeam = Tile::kThreads / Tile::kStepChunks;
  static constexpr int kRowChunks = Tile::kColumns / Tile::kPerChunk;
  static_assert(kTeam % kRowChunks == 0 && Tile::kColumns % kTeam == 0);

  __device__ __forceinline__ void Copy(typename Tile::Stage& stage, bool aligned) const {
    const auto* filters = static_cast<const T*>(job_.filters);
    const int column = threadIdx.x % kRowChunks * Tile::kPerChunk;
    const int columns = cursor_.tap < job_.taps ? job_.out_channels - first_column_ - column : 0;
    const T* first =
        filters + first_column_ + column +
        (int64_t{cursor_.tap} * job_.in_channels + cursor_.channel) * job_.out_channels;
#pragma unroll
    for (int i = 0; i < Tile::kColumns / kTeam; ++i) {
      const int row = (threadIdx.x % kTeam + i * kTeam) / kRowChunks;
      const int count = cursor_.channel + row < job_.in_channels ? columns : 0;
      StartCopy(&stage.filters[threadIdx.x / kTeam * Tile::kPerChunk + row][column],
                count > 0 ? first + row * job_.out_channels : filters, count, aligned);
    }
  }

  const SparseJob& job_;
  ChunkCursor<Tile> cursor_;
  int first_column_;
};

}  // namespace gridsnip::cuda
