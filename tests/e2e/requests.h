// Seeded requests, and what their replies must hold.
#pragma once

#include <cstdint>
#include <optional>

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

// Compares every value, size and offset with the float64 reference. Each source has a layout.
void ExpectMatchesReference(const SampleRequest& request, const SampleReply& reply);

}  // namespace gridsnip::testing
