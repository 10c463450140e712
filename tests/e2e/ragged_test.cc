// RaggedToDense through the real server.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "gridsnip/client/rounding.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/e2e/shared_launches.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kTypes = EnumNames(ElementType{}).size();

Tensor List(const std::vector<int64_t>& values) { return Tensor::Of({std::ssize(values)}, values); }

// Any bits at all, NaNs among them.
Tensor RandomBits(ElementType type, const Shape& shape, std::mt19937& random) {
  std::string bytes(ByteSize("shape", type, shape).value(), '\0');
  for (char& byte : bytes)
    byte = static_cast<char>(random() % (type == ElementType::kBool ? 2 : 256));
  return {type, shape, absl::Cord(bytes)};
}

// The seed also chooses the type, the item's shape and the kind of default.
RaggedToDenseRequest RandomRequest(int seed, int rows, int64_t columns) {
  std::mt19937 random(seed);
  const auto type = static_cast<ElementType>(seed % kTypes);
  const Shape item = std::vector<Shape>{{}, {3}, {4}, {2, 5}, {33}}[seed % 5];
  std::vector<int64_t> splits = {0};
  for (int row = 0; row < rows; ++row) {
    splits.push_back(splits.back() + (random() % 4 == 0 ? 0 : random() % (2 * columns + 2)));
  }
  Shape shape = item;
  shape.insert(shape.begin(), splits.back());
  RaggedToDenseRequest request = {RandomBits(type, shape, random), List(splits), columns};
  if (seed % 2 == 0) {
    request.row_splits = Tensor::Of({rows + 1}, std::vector<int32_t>(splits.begin(), splits.end()));
  }
  if (seed % 3 > 0)
    request.default_value = RandomBits(type, seed % 3 == 1 ? Shape{} : item, random);
  return request;
}

class RaggedTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override { return {"--max-reply-bytes=32MiB"}; }

  void ExpectCutAndFilled(const RaggedToDenseRequest& request) {
    const Tensor& values = request.values;
    const std::vector<int64_t> splits = request.row_splits.Values<int64_t>();
    Shape shape(values.shape.begin() + 1, values.shape.end());
    const int64_t item_bytes = ByteSize("an item", values.type, shape).value();
    shape.insert(shape.begin(), {std::ssize(splits) - 1, request.columns});
    const std::string items(values.bytes);
    const std::string filler =
        request.default_value ? std::string(request.default_value->bytes) : std::string(1, '\0');
    std::string expected;
    std::vector<int64_t> lengths;
    for (int64_t row = 0; row < shape[0]; ++row) {
      lengths.push_back(std::min(splits[row + 1] - splits[row], request.columns));
      expected.append(items, splits[row] * item_bytes, lengths.back() * item_bytes);
      while (std::ssize(expected) < (row + 1) * request.columns * item_bytes) expected += filler;
    }

    ASSERT_OK_AND_ASSIGN(const RaggedToDenseReply reply, client.RaggedToDense(request));
    EXPECT_EQ(reply.output.type, values.type);
    EXPECT_EQ(reply.output.shape, shape);
    EXPECT_TRUE(reply.output.bytes == expected);
    EXPECT_EQ(reply.lengths.Values<int64_t>(), lengths);
    EXPECT_THAT(reply.stats.device, ::testing::StartsWith(GetParam()));
  }
};
GRIDSNIP_ON_EACH_DEVICE(RaggedTest);

TEST_P(RaggedTest, EveryTypeItemAndDefaultIsCopiedBitForBit) {
  for (int seed = 0; seed < kTypes * 5 * 3; ++seed) {
    SCOPED_TRACE(seed);
    ExpectCutAndFilled(RandomRequest(seed, 1 + seed % 23, 1 + seed % 11));
  }
}

TEST_P(RaggedTest, ServesManyRowsAndLongOnes) {
  ExpectCutAndFilled(RandomRequest(1, 70'000, 5));
  ExpectCutAndFilled(RandomRequest(26, 6, 300'001));
}

TEST_P(RaggedTest, AShortLastRowIsFilled) {
  ASSERT_OK_AND_ASSIGN(const RaggedToDenseReply reply,
                       client.RaggedToDense({List({1, 2, 3}), List({0, 2, 3}), 2, List({-1})}));
  EXPECT_THAT(reply.output.shape, ElementsAre(2, 2));
  EXPECT_THAT(reply.output.Values<int64_t>(), ElementsAre(1, 2, 3, -1));
  EXPECT_THAT(reply.lengths.Values<int64_t>(), ElementsAre(2, 1));
}

TEST_P(RaggedTest, AScalarDefaultFillsEveryElementOfAnItem) {
  ASSERT_OK_AND_ASSIGN(const RaggedToDenseReply reply,
                       client.RaggedToDense({Tensor::Of<float>({1, 3}, {1, 2, 3}), List({0, 1}), 2,
                                             Tensor::Of<float>({}, {9})}));
  EXPECT_THAT(reply.output.Values<float>(), ElementsAre(1, 2, 3, 9, 9, 9));
}

TEST_P(RaggedTest, AnyDimensionMayBeEmpty) {
  ExpectCutAndFilled({List({}), List({0, 0}), 3, List({7})});
  ExpectCutAndFilled({List({}), List({0}), 3});
  ExpectCutAndFilled({List({1, 2}), List({0, 2}), 0});
  ExpectCutAndFilled({Tensor::Of<float>({2, 0}, {}), List({0, 2}), 3});
}

TEST_P(RaggedTest, AgreesWithOpen3D) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  const auto cases = nlohmann::json::parse(ReadFile(TestData() / "open3d_ragged/cases.json"));
  ASSERT_THAT(cases, ::testing::Not(IsEmpty()));
  for (const nlohmann::json& given : cases) {
    for (const std::string& name : given["dtypes"].get<std::vector<std::string>>()) {
      SCOPED_TRACE(given["name"].get<std::string>() + " " + name);
      const ElementType type = ParseName<ElementType>("dtype", name).value();
      const auto read = [&](const char* key) {
        const auto shape = given[key]["shape"].get<Shape>();
        const nlohmann::json& data = given[key]["data"];
        if (IsFloating(type)) return RoundedTensor(type, shape, data.get<std::vector<double>>());
        return type == ElementType::kInt32 ? Tensor::Of(shape, data.get<std::vector<int32_t>>())
                                           : Tensor::Of(shape, data.get<std::vector<int64_t>>());
      };
      ASSERT_OK_AND_ASSIGN(
          const RaggedToDenseReply reply,
          client.RaggedToDense({read("values"), List(given["row_splits"].get<Shape>()),
                                given["out_col_size"].get<int64_t>(), read("default_value")}));
      EXPECT_EQ(reply.output.shape, read("output").shape);
      EXPECT_TRUE(reply.output.bytes == read("output").bytes);
    }
  }
}

TEST_P(RaggedTest, BadRequestsAreRefusedByNameAndNeverRun) {
  const Tensor three = List({1, 2, 3});
  const Tensor splits = List({0, 2, 3});
  const std::vector<std::pair<RaggedToDenseRequest, std::string>> cases = {
      {{three, List({}), 2}, "row_splits has shape [0]"},
      {{three, List({0, 3, 2}), 2}, "row_splits[2] is 2; expected at least the element before it"},
      {{three, List({1, 3}), 2}, "row_splits[0] is 1"},
      {{three, List({0, -1, 3}), 2}, "row_splits[1] is -1"},
      {{three, List({0, 2}), 2}, "the number of values, 3"},
      {{List({}), List({0, 2}), 2}, "the number of values, 0"},
      {{three, Tensor::Of<float>({2}, {0, 3}), 2}, "row_splits has type float32"},
      {{three, splits, -1}, "columns is -1"},
      {{three, splits, int64_t{1} << 62}, "overflows"},
      {{three, splits, 2, List({0, 0})}, "the default has shape [2]"},
      {{three, splits, 2, Tensor::Of<float>({}, {0})}, "default_value has type float32"},
      {{Tensor::Of<float>({}, {1}), splits, 2}, "values has shape []"},
      {{Tensor::Of<float>({3}, {1}), splits, 2}, "values has 4 bytes"},
  };
  for (const auto& [request, words] : cases) {
    EXPECT_THAT(client.RaggedToDense(request), IsInvalid(words));
  }
  EXPECT_EQ(Counters().launches, 0);
}

TEST_P(RaggedTest, TheLengthsCountTowardsTheReplysLimit) {
  const auto empty_rows = [&](int64_t rows, int64_t columns) {
    return client.RaggedToDense({List({}), List(std::vector<int64_t>(rows + 1)), columns});
  };
  EXPECT_OK(empty_rows(1024, 4095));
  EXPECT_THAT(empty_rows(1024, 4096), IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(empty_rows(1, int64_t{1} << 40), IsPastLimit("--max-reply-bytes"));
}

TEST_P(RaggedTest, GoodAndBadRequestsSentTogetherKeepTheirBits) {
  std::vector<RaggedToDenseRequest> requests(64);
  for (int i = 0; i < 64; ++i) {
    requests[i] = RandomRequest(i, 1 + i % 9, 1 + i % 7);
    // Wide rows keep the device busy while more small requests arrive.
    requests[i].columns += 200;
    if (i % 8 == 3) requests[i].row_splits = List({0, 1 << 30});
  }
  const auto send = [](const Client& to, const auto& one) { return to.RaggedToDenseAsync(one); };
  ExpectSharedLaunchesKeepBits(*server, requests, send, &RaggedToDenseReply::output,
                               /*batch_size=*/3, /*failures=*/8);
}

}  // namespace
}  // namespace gridsnip::testing
