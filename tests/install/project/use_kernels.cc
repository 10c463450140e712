// Cuts the right column out of a 2 by 2 image.

#include <array>
#include <iostream>

#include "gridsnip/kernels/cpu/sample.h"
#include "gridsnip/kernels/fault.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/sample.h"

// Makes the linker resolve the CUDA kernels, which need no GPU until they are called.
auto* volatile on_gpu = &gridsnip::cuda::Sample;
#endif

int main() {
  const std::array<float, 4> image = {1, 2, 3, 4};
  const std::array<double, 4> box = {1, 0, 2, 2};
  const auto plan = gridsnip::PlanSample({.source_type = gridsnip::ElementType::kFloat32,
                                          .channels = 1,
                                          .sources = {{.height = 2, .width = 2}},
                                          .kind = gridsnip::RegionKind::kBoxes,
                                          .regions_shape = {1, 4},
                                          .parameters = box});
  std::cout << plan.status() << '\n';
  if (!plan.ok()) return 1;

  std::array<float, 2> crop = {};
  gridsnip::cpu::Sample({{.plan = &*plan, .sources = {{image.data()}}, .output = crop.data()}});
  return crop == std::array<float, 2>{2, 4} ? 0 : 1;
}
