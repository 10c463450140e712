// Validation and sizing of one sparse convolution.
//
// The kernels read a rulebook in one form, int32 `neighbours [taps,outputs]`: the input that feeds
// each output through each tap, or -1. `ListNeighbours` makes that from any other.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/kernels/limits.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

struct SparseConvSpec {
  // Of the features, the filters, the bias and the output.
  ElementType type = ElementType::kFloat32;
  Shape features_shape;  // [N,Cin]
  Shape filters_shape;   // [k,k,Cin,Cout] or [k,k,k,Cin,Cout]
  std::optional<Shape> bias_shape;
  bool relu = false;

  // mmcv's pairs [K,2,M] when there are counts, else neighbours [K,M].
  Shape rulebook_shape;
  std::optional<Shape> counts_shape;  // [K]
  // Needed for pairs and for an inverse, unless `submanifold` says that it is N.
  std::optional<int64_t> outputs;
  // The rulebook's outputs are the inputs here, and its inputs the outputs.
  bool inverse = false;
  bool submanifold = false;
};

// The CPU's workspace holds the filters with their outputs padded to a multiple of this.
inline constexpr int64_t kPackedChannels = 16;

// Every count is below 2^31, and so is taps times either number of channels.
struct SparseConvPlan {
  ElementType type = ElementType::kFloat32;
  int32_t inputs = 0;
  int32_t outputs = 0;
  int32_t taps = 0;
  int32_t in_channels = 0;  // at least 1, like the next
  int32_t out_channels = 0;
  bool relu = false;

  bool has_pairs = false;
  bool inverse = false;
  // The last dimension of the caller's rulebook.
  int32_t rulebook_length = 0;

  Shape output_shape;
  int64_t output_bytes = 0;
  int64_t neighbours_bytes = 0;
  // As if no neighbour were missing: a measure of the work.
  int64_t multiply_adds = 0;
  int64_t cpu_workspace_bytes = 0;

  // Otherwise the caller's rulebook is what the kernels read.
  [[nodiscard]] bool NeedsListing() const { return has_pairs || inverse; }
};

absl::StatusOr<SparseConvPlan> PlanSparseConv(const SparseConvSpec& spec,
                                              const WorkLimits& limits = {});

// A caller's rulebook, in the form that the plan describes.
struct GivenRulebook {
  const int32_t* pairs_or_neighbours = nullptr;
  const int32_t* counts = nullptr;
};

// For host memory, when the plan needs no listing. INVALID_ARGUMENT names an element out of range.
absl::Status CheckNeighbours(const SparseConvPlan& plan, const int32_t* neighbours);

// For host memory, when it does. Checks `given`, and writes `plan.neighbours_bytes` bytes.
absl::Status ListNeighbours(const SparseConvPlan& plan, GivenRulebook given, int32_t* neighbours);

// Every pointer is on the device that runs the task, and is aligned for its type.
struct SparseConvTask {
  const SparseConvPlan* plan = nullptr;
  const void* features = nullptr;
  const void* filters = nullptr;
  const void* bias = nullptr;  // may be null
  // On the CPU these have been checked. A GPU checks them as it goes.
  const int32_t* neighbours = nullptr;
  // Every byte is written.
  void* output = nullptr;
  // On the CPU only. Aligned to 64, and may hold anything.
  void* workspace = nullptr;
  // Where a GPU reports a neighbour out of range, which it takes for missing.
  Fault* fault = nullptr;
};

}  // namespace gridsnip
