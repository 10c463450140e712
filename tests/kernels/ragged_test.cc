#include "gridsnip/kernels/cpu/ragged.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "gridsnip/core/names.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/kernels/dice.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/ragged.h"
#endif

namespace gridsnip::testing {
namespace {

using enum ElementType;

struct RaggedCall {
  ElementType type = kFloat32;
  Shape values_shape;
  std::string values;
  std::vector<int64_t> splits;
  int64_t columns = 0;
  Shape default_shape;
  std::string default_value;
  bool default_in_bits = false;
  // In elements.
  int values_skew = 0;
  int default_skew = 0;
};

struct RaggedResult {
  absl::Status status;
  std::string bytes;
};

RaggedSpec SpecOf(const RaggedCall& call) {
  return {
      call.type, call.values_shape, {std::ssize(call.splits)}, call.columns, call.default_shape};
}

int64_t ItemBytes(const RaggedCall& call) {
  return ByteSize("", call.type, absl::MakeSpan(call.values_shape).subspan(1)).value();
}

std::string PlainDense(const RaggedCall& call) {
  const size_t item_bytes = ItemBytes(call);
  std::string missing;
  while (missing.size() < item_bytes) missing += call.default_value;
  std::string dense;
  for (size_t row = 0; row + 1 < call.splits.size(); ++row) {
    for (int64_t item = call.splits[row]; item < call.splits[row] + call.columns; ++item) {
      dense +=
          item < call.splits[row + 1] ? call.values.substr(item * item_bytes, item_bytes) : missing;
    }
  }
  return dense;
}

::testing::AssertionResult MatchesPlain(const RaggedCall& call, const RaggedResult& result) {
  const std::string expected = PlainDense(call);
  if (result.status.ok() && result.bytes == expected) return ::testing::AssertionSuccess();
  auto failure = ::testing::AssertionFailure();
  failure << Name(call.type) << " values " << ShapeText(call.values_shape) << ", splits "
          << ShapeText(call.splits) << ", columns " << call.columns << ", default "
          << ShapeText(call.default_shape) << (call.default_in_bits ? " in bits" : "") << ", skews "
          << call.values_skew << " and " << call.default_skew << ": " << result.status << ", "
          << result.bytes.size() << " bytes of " << expected.size();
  const auto [got, wanted] = std::ranges::mismatch(result.bytes, expected);
  if (got == result.bytes.end() || wanted == expected.end()) return failure;
  const int64_t byte = wanted - expected.begin();
  const int64_t item = byte / ItemBytes(call);
  return failure << "; byte " << byte << " (row " << item / call.columns << ", column "
                 << item % call.columns << ") is " << (*got & 255) << ", not " << (*wanted & 255);
}

RaggedCall RandomRagged(Dice& dice, ElementType type, const Shape& item,
                        const std::vector<int64_t>& lengths, int64_t columns) {
  const auto random_bytes = [&](const Shape& shape) {
    std::string bytes(ByteSize("", type, shape).value(), 0);
    for (char& byte : bytes) byte = static_cast<char>(dice.Seed());
    return bytes;
  };
  RaggedCall call = {.type = type, .values_shape = item, .splits = {0}, .columns = columns};
  for (const int64_t length : lengths) call.splits.push_back(call.splits.back() + length);
  call.values_shape.insert(call.values_shape.begin(), call.splits.back());
  call.values = random_bytes(call.values_shape);
  if (dice.OneIn(2)) {
    call.default_shape = item;
  } else {
    call.default_shape = Shape(dice.Whole(0, 2), 1);
    call.default_in_bits = dice.OneIn(2);
  }
  call.default_value = random_bytes(call.default_shape);
  return call;
}

RaggedCall RandomRagged(uint64_t seed) {
  Dice dice(seed);
  const auto type = static_cast<ElementType>(seed % EnumNames(ElementType{}).size());
  const auto item =
      dice.Pick<Shape>({{}, {}, {1}, {2}, {3}, {4}, {5}, {2, 4}, {3, 1, 7}, {48}, {0}});
  const int64_t columns = dice.Pick({0, 1, 1, 2, 3, 7, 16, 33});
  std::vector<int64_t> lengths(dice.OneIn(4) ? dice.Whole(0, 2) : dice.Whole(3, 200));
  for (int64_t& length : lengths) length = dice.OneIn(4) ? 0 : dice.Whole(0, 2 * columns + 1);
  RaggedCall call = RandomRagged(dice, type, item, lengths, columns);
  call.values_skew = dice.Pick({0, 0, 1, 2});
  call.default_skew = dice.Pick({0, 0, 1});
  return call;
}

RaggedCall ThreeValues(std::vector<int64_t> splits) {
  return {kFloat32, {3}, Encode(kFloat32, {1, 2, 3}), std::move(splits),
          2,        {},  Encode(kFloat32, {-1})};
}

class RaggedTest : public BackendTest {
 protected:
  std::vector<RaggedResult> DenseTogether(const std::vector<RaggedCall>& calls) {
    const auto release = ReleaseNewMemory();
    std::vector<RaggedPlan> plans(calls.size());
    std::vector<RaggedTask> tasks;
    for (size_t i = 0; i < calls.size(); ++i) {
      plans[i] = PlanRagged(SpecOf(calls[i])).value();
      tasks.push_back(TaskFor(calls[i], plans[i]));
    }
    if (!OnCuda()) cpu::RaggedToDense(tasks);
#ifdef GRIDSNIP_HAS_CUDA
    if (OnCuda()) Await(cuda::RaggedToDense(tasks, Uploader(), nullptr));
#endif
    std::vector<RaggedResult> results(tasks.size());
    std::ranges::transform(tasks, results.begin(), [&](const RaggedTask& task) -> RaggedResult {
      return {Reported(task.fault), DownloadGuarded(task.output, task.plan->output_bytes)};
    });
    return results;
  }

  RaggedResult Dense(const RaggedCall& call) {
    if (OnCuda()) return DenseTogether({call})[0];
    const absl::Status status = CheckRowSplits(PlanRagged(SpecOf(call)).value(), call.splits);
    return status.ok() ? DenseTogether({call})[0] : RaggedResult{status};
  }

 private:
  RaggedTask TaskFor(const RaggedCall& call, const RaggedPlan& plan) {
    const int size = ElementSize(call.type);
    RaggedTask task = {.plan = &plan,
                       .values = Upload(call.values, call.values_skew * size),
                       .row_splits = UploadAll(call.splits),
                       .default_bits = 0x0123456789abcdef,
                       .output = Guarded(plan.output_bytes),
                       .fault = NewFault()};
    if (call.default_in_bits) {
      std::memcpy(&task.default_bits, call.default_value.data(), size);
    } else {
      task.default_value = Upload(call.default_value, call.default_skew * size);
    }
    return task;
  }
};
GRIDSNIP_ON_EACH_BACKEND(RaggedTest);

TEST_P(RaggedTest, EveryOpen3dCasePasses) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  int cases = 0;
  for (const auto& one : nlohmann::json::parse(ReadFile(TestData() / "open3d_ragged/cases.json"))) {
    for (const std::string name : one["dtypes"]) {
      ++cases;
      const ElementType type = ParseName<ElementType>("dtype", name).value();
      const RaggedCall call = {.type = type,
                               .values_shape = one["values"]["shape"],
                               .values = Encode(type, one["values"]["data"]),
                               .splits = one["row_splits"],
                               .columns = one["out_col_size"],
                               .default_shape = one["default_value"]["shape"],
                               .default_value = Encode(type, one["default_value"]["data"])};
      EXPECT_EQ(PlanRagged(SpecOf(call))->output_shape, one["output"]["shape"].get<Shape>());
      EXPECT_EQ(Decode(type, Dense(call).bytes), one["output"]["data"].get<std::vector<double>>())
          << one["name"] << " in " << name;
    }
  }
  EXPECT_EQ(cases, 8);
}

TEST_P(RaggedTest, AShortLastRowIsFilled) {
  EXPECT_EQ(Dense(ThreeValues({0, 2, 3})).bytes, Encode(kFloat32, {1, 2, 3, -1}));
}

TEST_P(RaggedTest, ARowWithNoValuesAtAllIsDefaults) {
  const RaggedCall call = {kInt64, {0}, "", {0, 0}, 3, {}, Encode(kInt64, {-7})};
  EXPECT_EQ(Dense(call).bytes, Encode(kInt64, {-7, -7, -7}));
}

TEST_P(RaggedTest, AScalarDefaultFillsEveryElementOfAnItem) {
  const RaggedCall call = {kInt32, {1, 3}, Encode(kInt32, {1, 2, 3}), {0, 1},
                           2,      {},     Encode(kInt32, {9})};
  EXPECT_EQ(Dense(call).bytes, Encode(kInt32, {1, 2, 3, 9, 9, 9}));
}

TEST_P(RaggedTest, EveryKernelPathMatchesAPlainLoop) {
  Dice dice(1);
  for (const int64_t bytes : {1, 2, 3, 4, 8, 16, 48}) {
    for (int repeat = 0; repeat < 4; ++repeat) {
      const RaggedCall call = RandomRagged(dice, kUint8, {bytes}, {3, 0, 9, 5, 1, 0, 2}, 5);
      EXPECT_TRUE(MatchesPlain(call, Dense(call)));
    }
  }
}

TEST_P(RaggedTest, RandomCallsMatchAPlainLoop) {
  for (int seed = 0; seed < 260; ++seed) {
    const RaggedCall call = RandomRagged(seed);
    EXPECT_TRUE(MatchesPlain(call, Dense(call))) << "seed " << seed;
  }
}

TEST_P(RaggedTest, RowsAndItemsMayBeLongerThanATileOfWork) {
  Dice dice(2);
  for (const ElementType type : {kUint8, kFloat16, kFloat32, kInt64}) {
    for (const RaggedCall& call :
         {RandomRagged(dice, type, {}, {70'001, 0, 3, 40'000, 16'385}, 50'003),
          RandomRagged(dice, type, {}, {16'383, 20'000, 1}, 16'384),
          RandomRagged(dice, type, {17'001}, {1, 0, 4, 2}, 3),
          RandomRagged(dice, type, {4, 8192}, {0, 3, 1}, 2),
          RandomRagged(dice, type, {}, std::vector<int64_t>(40'001, 1), 2)}) {
      EXPECT_TRUE(MatchesPlain(call, Dense(call)));
    }
  }
}

TEST_P(RaggedTest, TasksOfAnyTypesShareALaunch) {
  for (const int count : {2, 3, 37}) {
    std::vector<RaggedCall> calls(count);
    for (int i = 0; i < count; ++i) calls[i] = RandomRagged(1000 * count + i);
    const std::vector<RaggedResult> results = DenseTogether(calls);
    for (int i = 0; i < count; ++i) {
      EXPECT_TRUE(MatchesPlain(calls[i], results[i])) << "task " << i << " of " << count;
    }
  }
}

TEST_P(RaggedTest, BadSplitsAreReported) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  for (const Shape& splits : std::vector<Shape>{{0, 3, 2},
                                                {0, 2, 1, 3},
                                                {1, 2, 3},
                                                {0, 1, 2},
                                                {0, 2, 4},
                                                {0, -1, 3},
                                                {-5, 0, 3},
                                                {0, kMost, 3},
                                                {0, -kMost - 1, 3},
                                                {0, (int64_t{1} << 32) + 1, 3}}) {
    EXPECT_THAT(Dense(ThreeValues(splits)).status, IsInvalid("row_splits")) << ShapeText(splits);
  }
  const RaggedCall no_values = {kFloat32, {0}, "", {0, 2}, 2, {}, Encode(kFloat32, {-1})};
  EXPECT_THAT(Dense(no_values).status, IsInvalid("row_splits"));
}

TEST_P(RaggedTest, ABadRowThatOnlyTheKernelSeesIsFilledAndSparesOtherTasks) {
  if (!OnCuda()) GTEST_SKIP() << "the CPU checks splits before its kernel";
  const auto results = DenseTogether({ThreeValues({0, 2, 1, 3}), ThreeValues({0, 2, 3})});
  EXPECT_THAT(results[0].status, IsInvalid("row 1"));
  EXPECT_EQ(results[0].bytes, Encode(kFloat32, {1, 2, -1, -1, 2, 3}));
  EXPECT_TRUE(MatchesPlain(ThreeValues({0, 2, 3}), results[1]));
}

TEST(RaggedPlanTest, BadShapesAndHugeOutputsAreRefused) {
  EXPECT_THAT(PlanRagged({kInt8, {3}, {0}, 2}), IsInvalid("row_splits has shape [0]"));
  EXPECT_THAT(PlanRagged({kInt8, {3}, {2, 2}, 2}), IsInvalid("row_splits has shape [2,2]"));
  EXPECT_THAT(PlanRagged({kInt8, {}, {2}, 2}), IsInvalid("values has shape []"));
  EXPECT_THAT(PlanRagged({kInt8, {3, -1}, {2}, 2}), IsInvalid("negative"));
  EXPECT_THAT(PlanRagged({kInt8, {3}, {2}, -1}), IsInvalid("columns is -1"));
  EXPECT_THAT(PlanRagged({kInt8, {3, 4}, {2}, 2, {3}}), IsInvalid("an item's shape [4]"));
  EXPECT_THAT(PlanRagged({kInt8, {3, 4}, {3}, int64_t{1} << 61}), IsInvalid("overflows"));
  EXPECT_THAT(PlanRagged({kInt8, {3}, {3}, 1 << 30}), IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(PlanRagged({kInt8, {3}, {int64_t{1} << 32}, 0}), IsPastLimit("rows"));
}

}  // namespace
}  // namespace gridsnip::testing
