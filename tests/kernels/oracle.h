// The whole output of a call according to the float64 reference, with no help from the planner.
#pragma once

#include <vector>

#include "gridsnip/tests/kernels/call.h"
#include "gtest/gtest.h"

namespace gridsnip::testing {

// Padded or packed, but not rounded. Every sample is moved by the nudge, in pixels.
std::vector<double> ReferenceOutput(const Call& call, double nudge_x = 0, double nudge_y = 0);

// The range of each output value when coordinates are off by what their type's rounding allows.
// That range is wide only at a step: a tie of `nearest`, or the edge of `cutoff`.
struct Envelope {
  std::vector<double> low;
  std::vector<double> high;
};
Envelope ReferenceEnvelope(const Call& call);

// Half the distance between neighbouring numbers of a floating type, relative to them.
double Roundoff(ElementType type);

::testing::AssertionResult MatchesReference(const Call& call, const Result& result);

}  // namespace gridsnip::testing
