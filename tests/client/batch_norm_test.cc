#include "gridsnip/client/batch_norm.h"

#include <cmath>

#include "gridsnip/client/rounding.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;

Tensor Pair(float first, float second) { return Tensor::Of<float>({2}, {first, second}); }

Tensor HalfFilters() { return RoundedTensor(ElementType::kFloat16, {1, 1, 2, 2}, {1, 2, 3, 4}); }

TEST(FoldBatchNorm, NeedsNoWeightNorBiasAndKeepsTheFiltersType) {
  ASSERT_OK_AND_ASSIGN(const FoldedLayer layer,
                       FoldBatchNorm(HalfFilters(), std::nullopt,
                                     {.mean = Pair(2, -1), .variance = Pair(3, 15), .epsilon = 1}));
  EXPECT_EQ(layer.filters.type, ElementType::kFloat16);
  EXPECT_EQ(layer.bias.type, ElementType::kFloat16);
  EXPECT_THAT(layer.filters.shape, ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(layer.filters.Values<float>(), ElementsAre(0.5, 0.5, 1.5, 1));
  EXPECT_THAT(layer.bias.Values<float>(), ElementsAre(-1, 0.25));
}

TEST(FoldBatchNorm, NamesWhatIsWrong) {
  const auto fold = [](const Tensor& mean, const Tensor& variance) {
    return FoldBatchNorm(HalfFilters(), {}, {.mean = mean, .variance = variance, .epsilon = 0});
  };
  EXPECT_THAT(fold(Tensor::Of<float>({1}, {0}), Pair(1, 1)), IsInvalid("norm.mean has shape [1]"));
  EXPECT_THAT(fold(Tensor::Of<int32_t>({2}, {0, 0}), Pair(1, 1)), IsInvalid("has type int32"));
  EXPECT_THAT(fold(Pair(0, 0), Pair(1, 0)), IsInvalid("norm.variance[1] is 0"));
  EXPECT_THAT(fold(Pair(0, 0), Pair(1, 1e-10)), IsInvalid("filters of channel 1"));
  EXPECT_THAT(fold(Pair(NAN, 0), Pair(1, 1)), IsInvalid("bias of channel 0"));
}

// float32 would first round the last value of each to the tie before it.
TEST(RoundedTensor, RoundsOnceToNearestEven) {
  for (const auto& [type, step] :
       {std::pair(ElementType::kFloat16, 0x1p-10), {ElementType::kBfloat16, 0x1p-7}}) {
    EXPECT_THAT(RoundedTensor(type, {3}, {1 + step / 2, -1 - 1.5 * step, 1 + step / 2 + 0x1p-40})
                    .Values<double>(),
                ElementsAre(1, -1 - 2 * step, 1 + step));
  }
}

}  // namespace
}  // namespace gridsnip::testing
