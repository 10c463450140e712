// Properties of the forward kernels, on seeded calls.

#include <algorithm>
#include <vector>

#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/oracle.h"
#include "gridsnip/tests/kernels/random_call.h"

namespace gridsnip::testing {
namespace {

class SampleKernelTest : public BackendTest {
 protected:
  void ExpectReference(KernelKey key, uint64_t seeds) {
    for (uint64_t seed = 0; seed < seeds; ++seed) {
      const Call call = RandomCall(seed, key);
      const Result result = Sample(call);
      EXPECT_TRUE(MatchesReference(call, result)) << "seed " << seed << ": " << Describe(call);
      EXPECT_EQ(result.fault.problem, Problem::kNone);
    }
  }

  void ExpectTheSameBitsInALargeBatch(KernelKey key, std::vector<Call> calls) {
    // Enough work to change the size of every tile in the launch.
    calls.push_back({key.source_type,
                     {{1, 1, 1, Layout::kChannelsLast, {1}}},
                     RegionKind::kBoxes,
                     {1, 4},
                     {0, 0, 1, 1},
                     {.filter = key.filter,
                      .size = Size{GetParam() == "CUDA" ? 4000 : 100, 1000},
                      .output_type = ElementType::kUint8}});
    const std::vector<Result> together = SampleTogether(calls);
    for (size_t i = 0; i + 1 < calls.size(); ++i) {
      EXPECT_TRUE(together[i].bytes == Sample(calls[i]).bytes) << Describe(calls[i]);
    }
  }
};
GRIDSNIP_ON_EACH_BACKEND(SampleKernelTest);

TEST_P(SampleKernelTest, EveryKernelMatchesTheReference) {
  for (const KernelKey key : AllKernelKeys()) ExpectReference(key, 60);
}

TEST_P(SampleKernelTest, TheCommonestKernelsMatchItOnMoreCalls) {
  ExpectReference({ElementType::kUint8, Filter::kBilinear}, 600);
  ExpectReference({ElementType::kFloat32, Filter::kBilinear}, 600);
}

TEST_P(SampleKernelTest, ACallHasTheSameBitsAloneAndInABatch) {
  for (const KernelKey key : AllKernelKeys()) {
    std::vector<Call> calls;
    for (uint64_t seed = 1000; seed < 1030; ++seed) calls.push_back(RandomCall(seed, key));
    ExpectTheSameBitsInALargeBatch(key, calls);
  }
}

// In a large batch a GPU's blocks copy windows of many planes. The boxes lie inside, over two
// corners, outside, and over the whole source.
TEST_P(SampleKernelTest, LargeTilesGiveTheSameBitsAtTheEdges) {
  for (const KernelKey key : AllKernelKeys()) {
    std::vector<Call> calls;
    for (const int64_t channels : {1, 3, 4, 45}) {
      const Layout layout = channels > 4 ? Layout::kChannelsFirst : Layout::kChannelsLast;
      const Call call = {
          key.source_type,
          {{40, 48, channels, layout, RandomValues(4, key.source_type, channels * 40 * 48)}},
          RegionKind::kRotatedBoxes,
          {5, 5},
          {24, 20, 22, 25, 9, 4, 3, 15, 11, -20, 43, 36, 14,
           12, 3,  70, 9,  5, 5, 0, 24, 20, 48,  40, 0},
          {.filter = key.filter,
           .size = std::vector<Size>{{37, 19}, {8, 9}, {21, 19}, {3, 3}, {30, 5}},
           .fill = 7,
           .pad = 3}};
      EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
      calls.push_back(call);
    }
    ExpectTheSameBitsInALargeBatch(key, calls);
  }
}

TEST_P(SampleKernelTest, CropsOfManyTilesMatchTheReference) {
  for (const ElementType type : {ElementType::kUint8, ElementType::kFloat32}) {
    for (const Layout layout : {Layout::kChannelsFirst, Layout::kChannelsLast}) {
      for (const int64_t channels : {3, 37}) {
        const Call call = {
            type,
            {{90, 130, channels, layout, RandomValues(1, type, 90 * 130 * channels)}},
            RegionKind::kQuads,
            {2, 4, 2},
            {3, 8, 120, -4, 133, 80, 9, 70, 20, 20, 60, 22, 61, 50, 19, 47},
            {.size = FixedHeight{channels > 3 ? 35 : 150}}};
        EXPECT_TRUE(MatchesReference(call, Sample(call))) << Describe(call);
      }
    }
  }
}

TEST_P(SampleKernelTest, TheWholeBoxReturnsTheImageExactly) {
  for (const KernelKey key : AllKernelKeys()) {
    for (const int64_t width : {7, 49, 333}) {
      const ReferenceImage image = {11, width, 3, Layout::kChannelsLast,
                                    RandomValues(2, key.source_type, 33 * width)};
      const Call call = {key.source_type,           {image},
                         RegionKind::kBoxes,        {1, 4},
                         {0, 0, 1.0 * width, 11.0}, {.filter = key.filter}};
      EXPECT_EQ(Sample(call).values, image.values) << Describe(call);
    }
  }
}

TEST_P(SampleKernelTest, ABadValueThatOnlyTheKernelSeesIsReportedAndGivesTheFillValue) {
  const ReferenceImage image = {8, 8, 1, Layout::kChannelsLast, std::vector<double>(64, 5)};
  for (const ElementType type : {ElementType::kUint8, ElementType::kFloat32}) {
    const auto expect = [&](int64_t index, double edge, Problem problem) {
      const Result result =
          Sample({.type = type,
                  .images = {image, image},
                  .kind = RegionKind::kBoxes,
                  .shape = {2, 4},
                  .regions = {1, 1, 5, 5, 1, 1, edge, 5},
                  .options = {.samples = kAutoSamples, .size = Size{4, 1}, .fill = 9},
                  .indices = {{1, index}},
                  .checked_in_kernel = true});
      EXPECT_EQ(result.values, (std::vector<double>{5, 5, 5, 5, 9, 9, 9, 9}));
      EXPECT_EQ(result.fault.problem, problem);
      EXPECT_EQ(result.fault.index, 1);
    };
    expect(2, 5, Problem::kBadIndex);
    expect(-1, 5, Problem::kBadIndex);
    expect(int64_t{1} << 32, 5, Problem::kBadIndex);
    expect(0, NAN, Problem::kNotFinite);
    expect(0, 1e6, Problem::kTooManySamples);
  }
}

}  // namespace
}  // namespace gridsnip::testing
