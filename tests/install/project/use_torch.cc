// Cuts the right column out of a 2 by 2 image.

#include <ATen/ops/tensor.h>

#include "gridsnip/kernels/torch/operators.h"

int main() {
  const at::Tensor image = at::tensor({1.0, 2.0, 3.0, 4.0}).view({1, 2, 2});
  const at::Tensor box = at::tensor({1, 0, 2, 2}).view({1, 4});
  const at::Tensor crop = gridsnip::ops::Crop({.images = {image}, .regions = box, .kind = "boxes"});
  return crop.flatten().equal(at::tensor({2.0, 4.0})) ? 0 : 1;
}
