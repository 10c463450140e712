#include "gridsnip/client/load/problem.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "gridsnip/core/names.h"

namespace gridsnip::load {
namespace {

std::string IndexText(int64_t flat, Shape shape) {
  for (auto side = shape.rbegin(); side != shape.rend(); ++side) {
    flat /= std::exchange(*side, flat % *side);
  }
  return ShapeText(shape);
}

}  // namespace

absl::Status CheckOutput(const Problem& problem, const Tensor& output) {
  const auto wrong = [&](const auto&... parts) {
    return absl::DataLossError(absl::StrCat("wrong reply to ", problem.name, ": ", parts...));
  };
  if (output.shape != problem.shape || output.type != problem.type || !output.Check("").ok()) {
    return wrong("it is ", Name(output.type), " ", ShapeText(output.shape), " in ",
                 output.bytes.size(), " bytes; expected ", Name(problem.type), " ",
                 ShapeText(problem.shape));
  }
  const std::vector<float> values = output.Values<float>();
  const std::vector<float> expected = problem.solve();
  for (int64_t first = 0; first < std::ssize(values); first += problem.averaged) {
    double error = 0;
    for (int64_t i = first; i < first + problem.averaged; ++i) {
      error += std::abs(values[i] - expected[i]);
    }
    if (error <= problem.tolerance * problem.averaged) continue;
    const std::string index = IndexText(first, problem.shape);
    if (problem.averaged == 1) {
      return wrong("value ", index, " is ", values[first], "; expected ", expected[first]);
    }
    return wrong("the ", problem.averaged, " values from ", index, " are off by ",
                 error / problem.averaged, " on average; expected at most ", problem.tolerance);
  }
  return absl::OkStatus();
}

std::vector<float> DrawSteps(int64_t count, int most, float step, Random& random) {
  std::uniform_int_distribution steps(-most, most);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return steps(random) * step; });
  return values;
}

}  // namespace gridsnip::load
