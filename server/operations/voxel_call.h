#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "gridsnip/kernels/rulebook_plan.h"
#include "gridsnip/proto/calls.h"
#include "gridsnip/server/operations/results.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// Checked voxels and their outputs, as each job that builds a rulebook needs them.
struct VoxelCall {
  RulebookPlan plan;
  VoxelOutputs outputs;
  Input staged_inputs;
  Input staged_outputs;

  // Adds both lists of coordinates to `staging`. The size of the job depends on the outputs, so
  // they are found here, which can be slow for a few voxels too.
  static absl::StatusOr<VoxelCall> Plan(const VoxelSet& voxels, const WorkLimits& limits,
                                        Staging& staging);

  [[nodiscard]] RulebookTask Task(const JobMemory& memory, std::byte* neighbours,
                                  std::byte* workspace) const;

  [[nodiscard]] VoxelOutputs Reply(Results& results) const {
    return {results.Adopt(outputs.coordinates), outputs.spatial_shape};
  }

  [[nodiscard]] int64_t output_count() const { return outputs.coordinates.shape[0]; }
  [[nodiscard]] Shape NeighboursShape() const { return {plan.taps, output_count()}; }
  [[nodiscard]] int64_t NeighboursBytes() const { return plan.NeighboursBytes(output_count()); }
  [[nodiscard]] int64_t CoordinatesBytes() const { return outputs.coordinates.bytes.size(); }
  // Each costs about as much as a sample.
  [[nodiscard]] int64_t Lookups() const { return plan.inputs + plan.taps * output_count(); }

  // Of a reply that has the outputs' coordinates beside `output_bytes`.
  [[nodiscard]] absl::Status CheckReply(int64_t output_bytes, const WorkLimits& limits) const;
};

}  // namespace gridsnip::server
