// The images that crops are cut from.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "gridsnip/client/load/problem.h"

namespace gridsnip::load {

inline constexpr int kChannels = 3;

struct Picture {
  std::string name;
  // uint8 [H,W,3].
  Tensor pixels;
  // The JPEG or PNG that decodes to them. Empty when there is none.
  absl::Cord file;
};

// Lines of made-up letters on grainy paper, so that a crop from the wrong place or channel cannot
// pass for the right one. As a JPEG it is as large as a scanned page.
absl::StatusOr<Picture> DrawPicture(Size size, bool as_jpeg, Random& random);

// Each path is a JPEG or PNG file, or a folder whose .jpg, .jpeg and .png files are taken.
absl::StatusOr<std::vector<Picture>> ReadPictures(const std::vector<std::string>& paths);

}  // namespace gridsnip::load
