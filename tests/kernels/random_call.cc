#include "gridsnip/tests/kernels/random_call.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/dice.h"

namespace gridsnip::testing {
namespace {

void AddImages(Dice& dice, Call& call) {
  const int64_t channels = dice.Pick({1, 1, 2, 3, 3, 3, 3, 4, 4, 5, 8, 17, 40, 70});
  const int64_t longest = channels > 4 ? 16 : 48;
  const auto layout = dice.Any<Layout>();
  const bool mixed = call.options.output_layout && dice.OneIn(4);
  for (int64_t i = dice.Whole(1, 3); i > 0; --i) {
    const auto side = [&] { return dice.OneIn(10) ? dice.Whole(1, 2) : dice.Whole(3, longest); };
    ReferenceImage image = {side(), side(), channels, mixed ? dice.Any<Layout>() : layout};
    image.values = RandomValues(dice.Seed(), call.type, image.height * image.width * channels);
    if (HasOutline(call.kind)) image.scale = dice.Pick({1.0, 1.0, 0.25, 2.0});
    call.images.push_back(std::move(image));
  }
}

std::vector<double> RandomOutline(Dice& dice, RegionKind kind, const ReferenceImage& image) {
  const double width = image.width / image.scale;
  const double height = image.height / image.scale;
  const double x = dice.Real(-0.1, 1.1) * width;
  const double y = dice.Real(-0.1, 1.1) * height;
  const double w = dice.Real(0.1, 0.8) * width * (dice.OneIn(8) ? -1 : 1);
  const double h = dice.Real(0.1, 0.8) * height;
  if (kind == RegionKind::kBoxes) return {x - w / 2, y - h / 2, x + w / 2, y + h / 2};
  const double degrees = dice.Real(-200, 200);
  if (kind == RegionKind::kRotatedBoxes) return {x, y, w, h, degrees};
  std::vector<double> quad;
  for (const auto& [u, v] : {std::pair(-1, -1), {1, -1}, {1, 1}, {-1, 1}}) {
    const double across = w * (u / 2.0 + dice.Real(-0.12, 0.12));
    const double down = h * (v / 2.0 + dice.Real(-0.12, 0.12));
    quad.push_back(x + across * std::cos(degrees) - down * std::sin(degrees));
    quad.push_back(y + across * std::sin(degrees) + down * std::cos(degrees));
  }
  // A bow tie.
  if (dice.OneIn(12)) std::swap_ranges(quad.begin(), quad.begin() + 2, quad.begin() + 2);
  return quad;
}

std::vector<double> RandomMatrix(Dice& dice, int64_t rows, const ReferenceImage& image) {
  const double angle = dice.Real(-3, 3);
  const double zoom = dice.Real(0.4, 3);
  const double a = zoom * std::cos(angle);
  const double b = zoom * std::sin(angle);
  const double x = dice.Real(0, image.width);
  const double y = dice.Real(0, image.height);
  std::vector<double> matrix = {a, -b, 4 - a * x + b * y, b, a, 4 - b * x - a * y};
  if (dice.OneIn(12)) std::copy_n(matrix.begin(), 3, matrix.begin() + 3);
  if (rows == 3) matrix.insert(matrix.end(), {dice.Real(-2e-3, 2e-3), dice.Real(-2e-3, 2e-3), 1});
  return matrix;
}

void AddRegions(Dice& dice, Size size, Call& call) {
  const int64_t count = call.kind == RegionKind::kPoints ? dice.Whole(0, 300) : dice.Whole(0, 4);
  const int64_t rows = dice.Whole(2, 3);
  const Shape shapes[] = {{count, size.height, size.width, 2},
                          {count, 2},
                          {count, 4},
                          {count, 5},
                          {count, 4, 2},
                          {count, rows, 3}};
  call.shape = shapes[static_cast<int>(call.kind)];
  std::vector<int64_t> indices(count);
  for (int64_t& index : indices) index = dice.Whole(0, std::ssize(call.images) - 1);
  if (dice.OneIn(2)) {
    std::ranges::sort(indices);
    call.counts.emplace(call.images.size());
    for (const int64_t index : indices) ++(*call.counts)[index];
  } else if (call.images.size() > 1) {
    call.indices = indices;
  }
  const double reach = dice.Pick({0.7, 1.2, 3.5});
  for (const int64_t index : indices) {
    std::vector<double> region(call.kind == RegionKind::kGrid ? size.height * size.width * 2 : 2);
    for (double& value : region) value = dice.OneIn(200) ? NAN : dice.Real(-reach, reach);
    if (HasOutline(call.kind)) region = RandomOutline(dice, call.kind, call.images[index]);
    if (call.kind == RegionKind::kMatrices) region = RandomMatrix(dice, rows, call.images[index]);
    for (const double value : region) call.regions.push_back(static_cast<float>(value));
  }
}

void ChooseSizes(Dice& dice, Size size, Call& call) {
  SampleOptions& options = call.options;
  if (call.kind != RegionKind::kPoints) options.packed = dice.OneIn(4);
  if (ListsCoordinates(call.kind)) {
    call.checked_in_kernel = call.kind == RegionKind::kGrid && dice.OneIn(3);
    return;
  }
  options.size = size;
  options.samples = dice.Pick({1, 1, 1, 2, 3, kAutoSamples});
  const int64_t way = dice.Whole(0, HasOutline(call.kind) ? 4 : 2);
  if (way == 1) call.checked_in_kernel = true;
  if (way == 2) {
    std::vector<Size> sizes(call.shape[0]);
    for (Size& one : sizes) one = {dice.Whole(1, size.height), dice.Whole(1, size.width)};
    options.size = sizes;
  }
  if (way == 3) options.size = NaturalSize{};
  if (way == 4) options.size = FixedHeight{size.height, dice.Whole(1, 50)};
  if (way != 3 && !options.packed && dice.OneIn(4)) options.padded_width = dice.Whole(50, 60);
}

void ChoosePixelOptions(Dice& dice, Call& call) {
  SampleOptions& options = call.options;
  const int64_t channels = call.images[0].channels;
  if (dice.OneIn(2)) options.output_type = dice.Any<ElementType>(6);
  if (dice.OneIn(2)) options.fill = dice.Whole(0, 200);
  if (dice.OneIn(2)) options.pad = dice.Whole(0, 200);
  if (dice.OneIn(3)) {
    options.channel_order.resize(channels);
    std::iota(options.channel_order.begin(), options.channel_order.end(), 0);
    dice.Shuffle(options.channel_order);
  }
  if (dice.OneIn(2)) {
    options.mean.resize(dice.OneIn(3) ? 1 : channels);
    options.stddev.resize(dice.OneIn(3) ? 1 : channels);
    for (double& mean : options.mean) mean = dice.Real(-20, 120);
    for (double& stddev : options.stddev) stddev = dice.Real(1.5, 9);
  }
}

}  // namespace

std::vector<double> RandomValues(uint64_t seed, ElementType type, size_t count) {
  Dice dice(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    value = IsFloating(type) ? dice.Whole(-128, 127)
                             : dice.Whole(0, type == ElementType::kUint8 ? 255 : 50000);
  }
  return values;
}

std::vector<KernelKey> AllKernelKeys() {
  std::vector<KernelKey> keys;
  for (int type = 0; IsPixelType(static_cast<ElementType>(type)); ++type) {
    for (const Filter filter : {Filter::kBilinear, Filter::kNearest, Filter::kBicubic}) {
      keys.push_back({static_cast<ElementType>(type), filter});
    }
  }
  return keys;
}

Call RandomCall(uint64_t seed, KernelKey key) {
  Dice dice(seed * 64 + static_cast<int>(key.source_type) * 4 + static_cast<int>(key.filter));
  Call call = {.type = key.source_type, .kind = dice.Any<RegionKind>()};
  SampleOptions& options = call.options;
  options.filter = key.filter;
  if (!dice.OneIn(6)) options.padding = dice.Any<Padding>();
  if (call.kind != RegionKind::kMatrices) options.align_corners = dice.OneIn(2);
  if (call.kind == RegionKind::kQuads) options.quad_mapping = dice.Any<QuadMapping>();
  if (HasOutline(call.kind) && dice.OneIn(3)) options.turn_ratio = 1.5;
  if (dice.OneIn(2)) options.output_layout = dice.Any<Layout>();
  AddImages(dice, call);
  const Size size = {dice.Whole(1, 14), dice.Whole(1, call.images[0].channels > 4 ? 12 : 45)};
  AddRegions(dice, size, call);
  ChooseSizes(dice, size, call);
  ChoosePixelOptions(dice, call);
  return call;
}

Call RandomBackwardCall(uint64_t seed, KernelKey key) {
  Call call = RandomCall(seed, key);
  if (!IsFloating(call.options.output_type.value_or(call.type))) call.options.output_type.reset();
  Dice dice(~seed);
  call.gradient.regions = ListsCoordinates(call.kind) && !dice.OneIn(4);
  call.gradient.sources = !call.gradient.regions || !dice.OneIn(4);
  call.gradient.repeatable = dice.OneIn(2);
  const SamplePlan plan = Plan(call).value();
  call.output_gradient = RandomValues(dice.Seed(), plan.output_type,
                                      plan.output_bytes / ElementSize(plan.output_type));
  // Small enough that sums of many stay within float16.
  for (double& value : call.output_gradient) value /= 64;
  return call;
}

std::string Describe(const Call& call) {
  const SamplePlan plan = Plan(call).value();
  const ReferenceImage& image = call.images[0];
  return absl::StrFormat(
      "%s %s from %d %s %s images of %d channels, the first %dx%d; %s, %s, align_corners %d, "
      "samples %d; to %s %s %s",
      Name(call.kind), ShapeText(call.shape), call.images.size(), Name(call.type),
      Name(image.layout), image.channels, image.height, image.width, Name(call.options.filter),
      Name(plan.settings.padding), call.options.align_corners, call.options.samples,
      Name(plan.output_type), Name(plan.output_layout), ShapeText(plan.output_shape));
}

}  // namespace gridsnip::testing
