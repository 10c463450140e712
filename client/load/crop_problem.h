#pragma once

#include <cstdint>

#include "gridsnip/client/load/pictures.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

struct Range {
  double least;
  double most;
};

// Tilted rectangles at random places, as channels-first bilinear crops.
struct CropRecipe {
  // Quads or matrices.
  RegionKind kind;
  Range width;
  Range height;
  double most_tilt_radians;
  Size crop;
  // To float16 from -1 to 1, in place of uint8.
  bool normalised = false;
};

enum class SourceForm : uint8_t {
  kPixels,
  kFile,
  // For a server whose JPEG decoder is not the one here, and so gives slightly other pixels.
  kFileForOtherDecoder,
};

// Rectangles too large for the picture are shrunk.
Problem MakeCropProblem(const CropRecipe& recipe, int64_t regions, const Picture& picture,
                        SourceForm form, Random& random);

}  // namespace gridsnip::load
