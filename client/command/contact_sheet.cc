#include "gridsnip/client/command/contact_sheet.h"

#include <algorithm>
#include <cmath>

#include "gridsnip/core/status_macros.h"

namespace gridsnip::command {
namespace {

constexpr int64_t kMargin = 20;
constexpr int64_t kGap = 8;
constexpr int64_t kMostPixels = 1 << 28;
constexpr Color kGround = {36, 40, 47};

struct Placement {
  const Picture* picture;
  int64_t left;
  int64_t top;
};

// Makes the block of crops a little wider than high.
int64_t RowWidth(const std::vector<Picture>& crops) {
  double area = 0;
  for (const Picture& crop : crops) {
    area += (crop.size().height + kGap) * (crop.size().width + kGap);
  }
  return std::lround(std::sqrt(1.5 * area));
}

// Returns the lower edge of the last row.
int64_t PlaceInRows(const std::vector<Picture>& crops, int64_t left, int64_t top,
                    std::vector<Placement>& placements) {
  const int64_t right = left + RowWidth(crops);
  int64_t x = left;
  int64_t bottom = top;
  for (const Picture& crop : crops) {
    if (x > left && x + crop.size().width > right) {
      x = left;
      top = bottom + kGap;
    }
    placements.push_back({&crop, x, top});
    x += crop.size().width + kGap;
    bottom = std::max(bottom, top + crop.size().height);
  }
  return bottom;
}

}  // namespace

absl::StatusOr<Picture> DrawContactSheet(const std::vector<SheetSection>& sections) {
  std::vector<Placement> placements;
  Size size = {kMargin, kMargin};
  for (const auto& [source, crops] : sections) {
    const int64_t top = size.height;
    const Size taken = source ? source->size() : Size{0, -kMargin};
    if (source) placements.push_back({&*source, kMargin, top});
    const int64_t bottom = PlaceInRows(crops, taken.width + 2 * kMargin, top, placements);
    size.height = std::max(bottom, top + taken.height) + kMargin;
  }
  for (const Placement& placement : placements) {
    size.width = std::max(size.width, placement.left + placement.picture->size().width + kMargin);
  }
  if (size.height > kMostPixels / size.width) {
    return PastLimit("the contact sheet would be ", size.height, " by ", size.width,
                     " pixels; write to a folder or a .npy instead");
  }
  Picture sheet(size, kGround);
  for (const auto& [picture, left, top] : placements) sheet.Paste(*picture, left, top);
  return sheet;
}

}  // namespace gridsnip::command
