// Validation and sizing of one RaggedToDense call.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "gridsnip/core/element_type.h"
#include "gridsnip/core/tensor.h"
#include "gridsnip/kernels/limits.h"
#include "gridsnip/kernels/tables.h"

namespace gridsnip {

struct RaggedSpec {
  ElementType type = ElementType::kFloat32;
  Shape values_shape;  // [T,...]
  Shape splits_shape;  // [R+1]
  int64_t columns = 0;
  // An item's shape, or any shape of one element.
  Shape default_shape;
};

struct RaggedPlan {
  ElementType type = ElementType::kFloat32;
  int64_t items = 0;
  int64_t rows = 0;  // below 2^31
  int64_t columns = 0;
  int64_t item_bytes = 0;
  // Whether the default is a whole item of several elements.
  bool default_is_item = false;
  Shape output_shape;  // [R,K,...]
  int64_t output_bytes = 0;
};

absl::StatusOr<RaggedPlan> PlanRagged(const RaggedSpec& spec, const WorkLimits& limits = {});

// INVALID_ARGUMENT unless they start at 0, never fall and end at `plan.items`.
absl::Status CheckRowSplits(const RaggedPlan& plan, absl::Span<const int64_t> row_splits);

// Every pointer is on the device that runs the task, and is aligned for its type.
struct RaggedTask {
  const RaggedPlan* plan = nullptr;
  const void* values = nullptr;
  // On the CPU these have passed `CheckRowSplits`. A GPU checks them as it goes.
  const int64_t* row_splits = nullptr;
  // One element or one item. When null, the element is the low bytes of `default_bits`.
  const void* default_value = nullptr;
  uint64_t default_bits = 0;
  // Every byte is written. Aligned to 16 on a GPU.
  void* output = nullptr;
  // Where a GPU reports a bad row, which it fills with the default.
  Fault* fault = nullptr;
};

}  // namespace gridsnip
