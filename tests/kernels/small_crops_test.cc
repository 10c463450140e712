// Many small crops, which the CPU samples together while they have the same source.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "gridsnip/core/names.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/dice.h"
#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

using SmallCropsTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(SmallCropsTest);

constexpr Size kSourceSize = {13, 17};

void AddGrids(Dice& dice, int64_t count, Size size, Call& call) {
  call.shape = {count, size.height, size.width, 2};
  call.regions.resize(count * size.height * size.width * 2);
  for (double& value : call.regions) value = dice.Real(-1.2, 1.2);
}

// Some overhang the source, and some are bow ties, which give the fill value.
void AddQuads(Dice& dice, int64_t count, Size size, Call& call) {
  call.kind = RegionKind::kQuads;
  call.shape = {count, 4, 2};
  std::vector<Size> sizes;
  for (int64_t i = 0; i < count; ++i) {
    const double x = dice.Real(-2, kSourceSize.width - 2);
    const double y = dice.Real(-2, kSourceSize.height - 2);
    const double top = dice.OneIn(12) ? -3 : 3;
    call.regions.insert(call.regions.end(), {x, y, x + top, y + 0.25, x + 4, y + 3, x, y + 2.5});
    sizes.push_back({size.height, size.width + dice.OneIn(6)});
  }
  call.options.size = size;
  if (dice.OneIn(3)) call.options.size = sizes;
  call.options.samples = dice.Pick({1, 1, 1, 2, 3, kAutoSamples});
}

// Two copies of one source, of which only the first is used.
Call SmallCrops(uint64_t seed, KernelKey key) {
  Dice dice(seed * 64 + static_cast<int>(key.source_type) * 4 + static_cast<int>(key.filter));
  const int64_t channels = dice.Pick({1, 2, 3, 4, 5, 9, 17, 70});
  const ReferenceImage image = {
      kSourceSize.height, kSourceSize.width, channels, dice.Any<Layout>(),
      RandomValues(seed, key.source_type, kSourceSize.height * kSourceSize.width * channels)};
  Call call = {.type = key.source_type,
               .images = {image, image},
               .options = {.filter = key.filter,
                           .padding = dice.Any<Padding>(),
                           .packed = dice.OneIn(3),
                           .output_layout = dice.Any<Layout>(),
                           .fill = 7,
                           .pad = 9}};
  const Size size = dice.Pick<Size>({{1, 1}, {1, 2}, {3, 1}, {2, 5}, {1, 19}, {8, 9}});
  const int64_t count = 3 + 700 / (size.height * size.width * (channels > 9 ? 8 : 1));
  (dice.OneIn(3) ? AddGrids : AddQuads)(dice, count, size, call);
  call.indices.emplace(count);
  if (dice.OneIn(3)) {
    call.options.mean.resize(channels);
    std::ranges::iota(call.options.mean, 3);
    call.options.stddev = {1.7};
  }
  if (dice.OneIn(4)) {
    call.options.channel_order.resize(channels);
    std::ranges::iota(call.options.channel_order, 0);
    dice.Shuffle(call.options.channel_order);
  }
  return call;
}

TEST_P(SmallCropsTest, TheyMatchTheReferenceAndHaveTheSameBitsWhenTheirSourcesAlternate) {
  for (const KernelKey key : AllKernelKeys()) {
    for (uint64_t seed = 0; seed < 25; ++seed) {
      Call call = SmallCrops(seed, key);
      const Result together = Sample(call);
      EXPECT_TRUE(MatchesReference(call, together)) << "seed " << seed << ": " << Describe(call);
      std::vector<int64_t> indices(call.shape[0]);
      for (size_t i = 0; i < indices.size(); ++i) indices[i] = i % 2;
      call.indices = indices;
      EXPECT_TRUE(Sample(call).bytes == together.bytes)
          << "seed " << seed << ": " << Describe(call);
    }
  }
}

}  // namespace
}  // namespace gridsnip::testing
