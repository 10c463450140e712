// The kernels choose among several paths, which must agree where they meet.

#include <cmath>
#include <cstdint>
#include <vector>

#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

using PathsTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(PathsTest);

ReferenceImage RandomImage(ElementType type, Size size, int64_t channels, Layout layout) {
  return {size.height, size.width, channels, layout,
          RandomValues(3, type, size.height * size.width * channels)};
}

// Boxes that creep over each corner of a source of 20 by 30, and one in its middle.
Call BoxesAtTheCorners(KernelKey key, int64_t channels, Layout layout) {
  Call call = {.type = key.source_type,
               .images = {RandomImage(key.source_type, {20, 30}, channels, layout)},
               .kind = RegionKind::kBoxes,
               .regions = {8, 6, 21, 13},
               .options = {.filter = key.filter, .size = Size{4, 16}, .fill = 77}};
  for (int step = -3; step < 14; ++step) {
    const double gap = 0.31 * step;
    call.regions.insert(call.regions.end(), {gap, 5, gap + 2, 6, 5, gap, 7, gap + 1});
    call.regions.insert(call.regions.end(), {28 - gap, 19 - gap, 30 - gap, 20 - gap});
  }
  call.shape = {std::ssize(call.regions) / 4, 4};
  return call;
}

TEST_P(PathsTest, TheShortcutForInnerCropsStopsAtTheEdges) {
  for (const KernelKey key : AllKernelKeys()) {
    for (const int64_t channels : {1, 3, 4}) {
      for (const Padding padding : {Padding::kZeros, Padding::kCutoff, Padding::kReflection}) {
        Call call = BoxesAtTheCorners(key, channels, Layout::kChannelsLast);
        call.options.padding = padding;
        call.options.align_corners = padding == Padding::kCutoff;
        EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
      }
    }
  }
}

// Rows shorter than one load, so that a read from well inside can still pass the source's end.
TEST_P(PathsTest, TheShortcutReadsNothingPastANarrowSource) {
  const Call call = {.type = ElementType::kUint8,
                     .images = {RandomImage(ElementType::kUint8, {9, 3}, 1, Layout::kChannelsLast)},
                     .kind = RegionKind::kBoxes,
                     .shape = {1, 4},
                     .regions = {1.1, 7.1, 1.4, 7.4},
                     .options = {.filter = Filter::kNearest, .size = Size{1, 16}}};
  EXPECT_TRUE(MatchesReference(call, Sample(call)));
}

// Pixels of every size from one byte up, which the CPU copies in overlapping pieces.
TEST_P(PathsTest, NearestPixelsArriveWholeBesideFillAndPad) {
  for (const KernelKey key : AllKernelKeys()) {
    if (key.filter != Filter::kNearest) continue;
    for (const int64_t channels : {1, 2, 3, 4, 5, 8, 15, 16, 33, 67}) {
      Call call = BoxesAtTheCorners(key, channels, Layout::kChannelsLast);
      call.regions = {8, 6, 21, 13, -3.3, -2.1, 33.2, 22.7, 27.1, 17.2, 30, 20};
      call.shape = {3, 4};
      call.options.padding = Padding::kZeros;
      call.options.size = std::vector<Size>{{7, 19}, {23, 29}, {3, 3}};
      call.options.pad = 5;
      EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
    }
  }
}

// One plane takes the shortcut, and many do not.
TEST_P(PathsTest, APlaneHasTheSameBitsAloneAndAmongOthers) {
  for (const KernelKey key : AllKernelKeys()) {
    Call many = BoxesAtTheCorners(key, 6, Layout::kChannelsFirst);
    many.options.output_type = ElementType::kFloat64;
    Call one = many;
    one.images[0].channels = 1;
    one.images[0].values.resize(size_t{20} * 30);
    const std::vector<double> among = Sample(many).values;
    const std::vector<double> alone = Sample(one).values;
    constexpr size_t kPlane = size_t{4} * 16;
    for (size_t i = 0; i < alone.size(); ++i) {
      ASSERT_EQ(alone[i], among[i / kPlane * 6 * kPlane + i % kPlane]) << Describe(one);
    }
  }
}

TEST_P(PathsTest, ManyChannelsAndSamplesMatchTheReferenceInEveryPairOfLayouts) {
  for (const ElementType type : {ElementType::kFloat32, ElementType::kFloat64}) {
    for (const Layout from : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
      for (const Layout to : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
        const Call call = {
            .type = type,
            .images = {RandomImage(type, {12, 14}, 301, from)},
            .kind = RegionKind::kBoxes,
            .shape = {2, 4},
            .regions = {2, 1, 11, 9, -2, 3, 15, 13},
            .options = {
                .samples = 3, .size = std::vector<Size>{{9, 15}, {7, 7}}, .output_layout = to}};
        EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
      }
    }
  }
}

// Sizes that leave a strip of columns, a tile and a run of channels partly filled.
TEST_P(PathsTest, SupersampledBoxesOfManyPlanesMatchTheReferenceAtTheEdges) {
  for (const ElementType type : {ElementType::kFloat16, ElementType::kFloat32}) {
    for (const Padding padding : {Padding::kZeros, Padding::kCutoff, Padding::kReflection}) {
      for (const int samples : {2, 3, kAutoSamples}) {
        Call call = BoxesAtTheCorners({type, Filter::kBilinear}, 19, Layout::kChannelsFirst);
        call.regions = {8, 6, 21, 13, -3.3, -2.1, 33.2, 22.7, 29.1, 1.2, 0.4, 18.3, 5.1, 3, 9, 19};
        call.shape = {4, 4};
        call.options.padding = padding;
        call.options.samples = samples;
        call.options.size = std::vector<Size>{{7, 7}, {13, 11}, {2, 3}, {1, 70}};
        call.options.pad = -5;
        EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
      }
    }
  }
}

// The CPU sorts these by their place, and blends them in bands of rows and in chunks that end
// within a row. One box is too wide for that, and one lies outside.
TEST_P(PathsTest, BoxesOfManyPlanesKeepTheirPlacesInAnyOrderOfWork) {
  for (const KernelKey key : AllKernelKeys()) {
    const bool packed = key.filter == Filter::kBicubic;
    const Call call = {
        .type = key.source_type,
        .images = {RandomImage(key.source_type, {60, 400}, 21, Layout::kChannelsFirst),
                   RandomImage(key.source_type, {30, 70}, 21, Layout::kChannelsFirst)},
        .kind = RegionKind::kBoxes,
        .shape = {6, 4},
        .regions = {340.3, 40.1, 403.2, 62.7, 3.1,   2.2, 66.3,  9.1,  1.2,   1.3,  398.1, 30.2,
                    -9.1,  -4.3, 20.2,  11.9, 90.25, 3.5, 99.25, 20.5, 100.7, 30.2, 9.1,   50.3},
        .options = {.filter = key.filter,
                    .padding = Padding::kZeros,
                    .samples = 3,
                    .size = std::vector<Size>{{21, 20}, {7, 7}, {5, 40}, {9, 3}, {2, 2}, {21, 21}},
                    .packed = packed,
                    .output_layout = packed ? Layout::kChannelsLast : Layout::kChannelsFirst,
                    .fill = 11,
                    .pad = 5},
        .indices = {{0, 1, 0, 1, 1, 0}}};
    EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
  }
}

// Small whole numbers at eighths of a pixel, so that every order of summing is exact.
TEST_P(PathsTest, AGridsGradientIsTheSameFromPlanesAndFromInterleavedChannels) {
  constexpr int64_t kChannels = 150;
  constexpr int64_t kSide = 8;
  Call planar = {
      .images = {RandomImage(ElementType::kFloat32, {kSide, kSide}, kChannels,
                             Layout::kChannelsFirst)},
      .shape = {1, 7, 83, 2},
      .options = {.padding = Padding::kZeros, .output_layout = Layout::kChannelsFirst, .fill = 3},
      .gradient = {.sources = false, .regions = true},
      .output_gradient = RandomValues(5, ElementType::kFloat32, kChannels * 7 * 83)};
  for (double& value : planar.output_gradient) value = std::fmod(value, 4);
  for (const double value : RandomValues(6, ElementType::kFloat32, size_t{7} * 83 * 2)) {
    planar.regions.push_back(std::fmod(value, 40) / 32);
  }
  Call interleaved = planar;
  interleaved.images[0].layout = Layout::kChannelsLast;
  for (size_t i = 0; i < planar.images[0].values.size(); ++i) {
    interleaved.images[0].values[i] =
        planar.images[0].values[i % kChannels * kSide * kSide + i / kChannels];
  }
  EXPECT_EQ(Backward(planar).regions, Backward(interleaved).regions);
}

}  // namespace
}  // namespace gridsnip::testing
