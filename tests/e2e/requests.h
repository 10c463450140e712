// Seeded requests, and what their replies must hold.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gridsnip/proto/calls.h"

namespace gridsnip::testing {

// Whole numbers from 0 to 255, which every element type holds exactly.
Tensor RandomPixels(Shape shape, uint32_t seed, ElementType type = ElementType::kUint8);

// float32, from `low` to `high`.
Tensor RandomValues(Shape shape, uint32_t seed, float low, float high);

// `count` random boxes over one random uint8 RGB image.
SampleRequest BoxesRequest(uint32_t seed, Size image = {40, 60}, int64_t count = 3,
                           Size crop = {8, 12});

// The same, with its image as a JPEG file.
SampleRequest JpegRequest(uint32_t seed);

inline Tensor& FirstPixels(SampleRequest& request) {
  return std::get<Tensor>(request.sources[0].content);
}

// Three quads over three uint8 images of different sizes, the last with no region. Some quads leave
// their image. The output is float32.
SampleRequest QuadsRequest();

// Changes to that request, by name. Each sets an option, or another region kind.
using Change = std::function<void(SampleRequest&)>;
std::map<std::string, Change> EveryOption();
Change UseRegions(RegionKind kind, const Tensor& regions);

// The float64 reference's values for the output of `reply`, of which it takes only the geometry.
std::vector<double> ReferenceOutput(const SampleRequest& request, const SampleReply& reply);

// Compares every value, size and offset with the float64 reference. Each source has a layout.
void ExpectMatchesReference(const SampleRequest& request, const SampleReply& reply);

}  // namespace gridsnip::testing
