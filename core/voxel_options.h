// How a sparse convolution's window moves over the voxels. docs/sparse.md defines each choice.
#pragma once

#include "gridsnip/core/tensor.h"

namespace gridsnip {

// Each list has one value for every dimension of the voxels, or one for them all.
struct VoxelOptions {
  Shape kernel_size;
  // The outputs are the inputs, in order. Needs odd sizes, and implies the stride and the padding.
  bool submanifold = false;
  // Of the inputs. May be empty for a submanifold convolution.
  Shape spatial_shape;
  // When empty: 1, 0 and 1.
  Shape stride;
  Shape padding;
  Shape dilation;
};

}  // namespace gridsnip
