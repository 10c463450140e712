#include "gridsnip/kernels/ragged_plan.h"

#include <algorithm>

#include "gridsnip/core/status_macros.h"

namespace gridsnip {

absl::StatusOr<RaggedPlan> PlanRagged(const RaggedSpec& spec, const WorkLimits& limits) {
  if (spec.values_shape.empty()) return Invalid("values has shape []; expected [T,...]");
  GRIDSNIP_RETURN_IF_ERROR(ByteSize("values", spec.type, spec.values_shape).status());
  if (spec.splits_shape.size() != 1 || spec.splits_shape[0] < 1) {
    return Invalid("row_splits has shape ", ShapeText(spec.splits_shape),
                   "; expected [R+1] for R rows");
  }
  if (spec.columns < 0) return Invalid("columns is ", spec.columns, "; expected at least 0");

  RaggedPlan plan = {.type = spec.type,
                     .items = spec.values_shape[0],
                     .rows = spec.splits_shape[0] - 1,
                     .columns = spec.columns};
  GRIDSNIP_RETURN_IF_ERROR(CheckCount("rows", plan.rows));
  const Shape item(spec.values_shape.begin() + 1, spec.values_shape.end());
  GRIDSNIP_ASSIGN_OR_RETURN(plan.item_bytes, ByteSize("an item", spec.type, item));
  if (!std::ranges::all_of(spec.default_shape, [](int64_t size) { return size == 1; })) {
    if (spec.default_shape != item) {
      return Invalid("the default has shape ", ShapeText(spec.default_shape),
                     "; expected one element, or an item's shape ", ShapeText(item));
    }
    plan.default_is_item = plan.item_bytes > 0;
  }
  plan.output_shape = {plan.rows, plan.columns};
  plan.output_shape.insert(plan.output_shape.end(), item.begin(), item.end());
  GRIDSNIP_ASSIGN_OR_RETURN(plan.output_bytes,
                            ByteSize("the output", spec.type, plan.output_shape));
  GRIDSNIP_RETURN_IF_ERROR(CheckReplySize("the output", plan.output_bytes, limits));
  return plan;
}

absl::Status CheckRowSplits(const RaggedPlan& plan, absl::Span<const int64_t> row_splits) {
  if (std::ssize(row_splits) != plan.rows + 1) {
    return Invalid("row_splits has ", row_splits.size(), " elements; expected ", plan.rows + 1);
  }
  if (row_splits[0] != 0) return Invalid("row_splits[0] is ", row_splits[0], "; expected 0");
  if (const auto* fall = std::ranges::is_sorted_until(row_splits); fall != row_splits.end()) {
    return Invalid("row_splits[", fall - row_splits.begin(), "] is ", *fall,
                   "; expected at least the element before it, ", fall[-1]);
  }
  if (row_splits.back() != plan.items) {
    return Invalid("row_splits[", plan.rows, "] is ", row_splits.back(),
                   "; expected the last to be the number of values, ", plan.items);
  }
  return absl::OkStatus();
}

}  // namespace gridsnip
