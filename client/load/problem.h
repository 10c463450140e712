// A request whose right reply is worked out here, by code that the server does not share.
#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::load {

using Random = std::mt19937_64;

using Request = std::variant<SampleRequest, SampleBackwardRequest, RaggedToDenseRequest,
                             BuildRulebookRequest, SparseConvRequest>;

struct Problem {
  // For messages.
  std::string name;
  Request request;
  // Of the reply's main tensor.
  ElementType type = ElementType::kFloat32;
  Shape shape;
  // That tensor's values. Slow, and too large to keep.
  std::function<std::vector<float>()> solve;
  // The mean error of each `averaged` values in a row may be this large.
  double tolerance = 0;
  int64_t averaged = 1;
  // Of the reply's other tensors that go where the main one does.
  int64_t other_result_bytes = 0;
};

// DATA_LOSS, naming the first wrong value, unless `output` is the solution.
absl::Status CheckOutput(const Problem& problem, const Tensor& output);

// Integers from -`most` to `most`, each times `step`.
std::vector<float> DrawSteps(int64_t count, int most, float step, Random& random);

}  // namespace gridsnip::load
