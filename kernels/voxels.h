// Which voxel feeds which, for both devices.
#pragma once

#include <array>
#include <cstdint>

#include "gridsnip/kernels/host_device.h"

namespace gridsnip {

using Extents = std::array<int32_t, 3>;

struct Voxel {
  int32_t batch = 0;
  Extents at = {};
  GRIDSNIP_SHARED bool operator==(const Voxel& other) const {
    return batch == other.batch && at[0] == other.at[0] && at[1] == other.at[1] &&
           at[2] == other.at[2];
  }
};

// Checked VoxelOptions. Two dimensions are held as three, the first of which has size 1.
struct VoxelWindow {
  int32_t dimensions = 3;
  Extents kernel = {1, 1, 1};
  Extents stride = {1, 1, 1};
  Extents padding = {};
  Extents dilation = {1, 1, 1};
  // The inputs' last cell, and the outputs' shape. With no spatial shape any coordinate is inside.
  Extents first_input = {};
  Extents last_input = {};
  Extents output_shape = {1, 1, 1};
  // Up to here, `KeyOf` fits in 63 bits.
  int32_t last_batch = 0;

  // Of coordinates [N,1+D].
  GRIDSNIP_SHARED Voxel Read(const int32_t* coordinates, int64_t index) const {
    const int32_t* row = coordinates + index * (dimensions + 1);
    return {row[0], {dimensions == 3 ? row[1] : 0, row[dimensions - 1], row[dimensions]}};
  }

  GRIDSNIP_SHARED void Write(const Voxel& voxel, int32_t* coordinates, int64_t index) const {
    int32_t* row = coordinates + index * (dimensions + 1);
    row[0] = voxel.batch;
    if (dimensions == 3) row[1] = voxel.at[0];
    row[dimensions - 1] = voxel.at[1];
    row[dimensions] = voxel.at[2];
  }

  [[nodiscard]] GRIDSNIP_SHARED bool HoldsInput(const Voxel& voxel) const {
    bool inside = voxel.batch >= 0 && voxel.batch <= last_batch;
    GRIDSNIP_UNROLL
    for (int d = 0; d < 3; ++d) {
      inside = inside && voxel.at[d] >= first_input[d] && voxel.at[d] <= last_input[d];
    }
    return inside;
  }

  // Taps are numbered as the filters lie in memory.
  [[nodiscard]] GRIDSNIP_SHARED Extents OffsetOf(int32_t tap) const {
    return {tap / kernel[2] / kernel[1], tap / kernel[2] % kernel[1], tap % kernel[2]};
  }

  // The cell that feeds `output` through the tap at `offset`. False when that is outside.
  GRIDSNIP_SHARED bool InputOf(const Voxel& output, const Extents& offset, Voxel& input) const {
    bool inside = true;
    input.batch = output.batch;
    GRIDSNIP_UNROLL
    for (int d = 0; d < 3; ++d) {
      const int64_t at = int64_t{output.at[d]} * stride[d] + (offset[d] * dilation[d] - padding[d]);
      inside = inside && at >= first_input[d] && at <= last_input[d];
      input.at[d] = static_cast<int32_t>(at);
    }
    return inside;
  }

  // Along dimension `d`, the output that the cell `at` feeds through offset `k`; negative for none.
  [[nodiscard]] GRIDSNIP_SHARED int32_t OutputAlong(int d, int32_t at, int32_t k) const {
    const int32_t scaled = at + padding[d] - k * dilation[d];
    const int32_t output = scaled / stride[d];
    return output * stride[d] == scaled && output < output_shape[d] ? output : -1;
  }

  // Calls `visit(key)` for each output of a regular convolution that `input` feeds.
  template <typename Visit>
  GRIDSNIP_SHARED void ForEachOutputKey(const Voxel& input, Visit visit) const {
    const auto along = [&](int d, int64_t outer, auto next) {
      for (int32_t k = 0; k < kernel[d]; ++k) {
        const int32_t at = OutputAlong(d, input.at[d], k);
        if (at >= 0) next(outer * output_shape[d] + at);
      }
    };
    along(0, input.batch,
          [&](int64_t plane) { along(1, plane, [&](int64_t row) { along(2, row, visit); }); });
  }

  // Keys sort as coordinates do.
  [[nodiscard]] GRIDSNIP_SHARED int64_t KeyOf(const Voxel& output) const {
    int64_t key = output.batch;
    GRIDSNIP_UNROLL
    for (int d = 0; d < 3; ++d) key = key * output_shape[d] + output.at[d];
    return key;
  }

  [[nodiscard]] GRIDSNIP_SHARED Voxel OutputWithKey(int64_t key) const {
    Voxel voxel;
    GRIDSNIP_UNROLL
    for (int d = 2; d >= 0; --d) {
      voxel.at[d] = static_cast<int32_t>(key % output_shape[d]);
      key /= output_shape[d];
    }
    voxel.batch = static_cast<int32_t>(key);
    return voxel;
  }
};

GRIDSNIP_SHARED uint64_t Scramble(uint64_t key) {
  key = (key ^ (key >> 32)) * 0x9e3779b97f4a7c15;
  key = (key ^ (key >> 32)) * 0x9e3779b97f4a7c15;
  return key ^ (key >> 32);
}

}  // namespace gridsnip
