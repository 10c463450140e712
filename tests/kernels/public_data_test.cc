// The GridSample and RoiAlign cases of ONNX and mmcv.

#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gridsnip/core/names.h"
#include "gridsnip/tests/kernels/backend.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using nlohmann::json;

using PublicCaseTest = BackendTest;
GRIDSNIP_ON_EACH_BACKEND(PublicCaseTest);

auto IsNear(const json& tensor) {
  return ::testing::Pointwise(::testing::DoubleNear(2e-4),
                              tensor["data"].get<std::vector<double>>());
}

Call CallOf(const json& one) {
  const Shape input = one["input"]["shape"];
  const bool grid = one["op"] == "grid_sample";
  const json& regions = one[grid ? "grid" : "rois"];
  Call call = {.images = {{input[2], input[3], input[1], Layout::kChannelsFirst,
                           one["input"]["data"], one.value("spatial_scale", 1.0)}},
               .kind = grid ? RegionKind::kGrid : RegionKind::kBoxes,
               .shape = regions["shape"],
               .regions = regions["data"]};
  if (grid) {
    call.options = {.filter = ParseName<Filter>("mode", one["mode"].get<std::string>()).value(),
                    .padding = ParseName<Padding>("", one["padding"].get<std::string>()).value(),
                    .align_corners = one["align_corners"]};
  } else {
    const Shape output = one["output"]["shape"];
    call.box_rule = one["aligned"] ? BoxRule::kRoiAligned : BoxRule::kRoiUnaligned;
    call.options = {.padding = Padding::kRoi,
                    .samples = one["sampling_ratio"],
                    .size = Size{output[2], output[3]}};
  }
  return call;
}

TEST_P(PublicCaseTest, EveryGridSampleAndAverageRoiAlignCasePasses) {
  GRIDSNIP_SKIP_WITHOUT_TEST_DATA();
  int cases = 0;
  for (const char* set : {"onnx_node", "mmcv"}) {
    for (const json& one : json::parse(ReadFile(TestData() / set / "cases.json"))) {
      if (one["op"] != "grid_sample" && one.value("pool", "") != "avg") continue;
      ++cases;
      Call call = CallOf(one);
      EXPECT_THAT(Sample(call).values, IsNear(one["output"])) << one["name"];
      if (!one.contains("grad_input")) continue;
      one["grad_output"]["data"].get_to(call.output_gradient);
      EXPECT_THAT(Backward(call).sources, IsNear(one["grad_input"])) << one["name"];
    }
  }
  EXPECT_EQ(cases, 19);
}

}  // namespace
}  // namespace gridsnip::testing
