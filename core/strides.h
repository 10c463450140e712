#pragma once

#include <cstdint>

#include "gridsnip/core/sample_options.h"

namespace gridsnip {

// Distances in elements.
struct Strides {
  int64_t channel = 0;
  int64_t row = 0;
  int64_t pixel = 0;
};

constexpr Strides DenseStrides(int64_t height, int64_t width, int64_t channels, Layout layout) {
  return layout == Layout::kChannelsFirst ? Strides{height * width, width, 1}
                                          : Strides{1, width * channels, channels};
}

}  // namespace gridsnip
