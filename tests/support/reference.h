// Sampling in float64, slow and plain. It shares no code with the kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "gridsnip/core/sample_options.h"

namespace gridsnip::testing {

struct ReferenceImage {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  Layout layout = Layout::kChannelsLast;
  std::vector<double> values;
  double scale = 1;
  // Moves every sample by this many pixels, to see what rounding of coordinates can do.
  double nudge_x = 0;
  double nudge_y = 0;

  [[nodiscard]] int64_t Index(int64_t y, int64_t x, int64_t channel) const {
    return layout == Layout::kChannelsLast ? (y * width + x) * channels + channel
                                           : (channel * height + y) * width + x;
  }
};

// The size that `options.size` gives region number `index`.
Size ReferenceSize(RegionKind kind, const std::vector<double>& region, int64_t index, double scale,
                   const SampleOptions& options);

// One crop of `size`, reordered and normalised but neither rounded nor padded, in
// `options.output_layout` or else the image's. `region` holds that region's numbers; a point is a
// crop of 1 by 1.
std::vector<double> ReferenceCrop(const ReferenceImage& image, RegionKind kind,
                                  const std::vector<double>& region, Size size,
                                  const SampleOptions& options);

}  // namespace gridsnip::testing
