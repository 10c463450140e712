// A Sample call and its results as plain numbers, whatever types they have in a kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "gridsnip/kernels/sample_plan.h"
#include "gridsnip/tests/support/reference.h"

namespace gridsnip::testing {

struct Call {
  ElementType type = ElementType::kFloat32;
  // Every value is one that `type` holds exactly.
  std::vector<ReferenceImage> images;
  RegionKind kind = RegionKind::kGrid;
  Shape shape;
  std::vector<double> regions;
  SampleOptions options;
  std::optional<std::vector<int64_t>> counts;
  std::optional<std::vector<int64_t>> indices;
  BoxRule box_rule = BoxRule::kPlain;
  // Hides the parameters and the indices from the planner, as when they live on a GPU.
  bool checked_in_kernel = false;

  // For the backward pass.
  GradientOptions gradient;
  std::vector<double> output_gradient;
};

struct Result {
  SamplePlan plan;
  std::string bytes;
  std::vector<double> values;
  Fault fault;
};

struct Gradients {
  std::string source_bytes;
  std::vector<double> sources;
  std::vector<double> regions;
};

}  // namespace gridsnip::testing
