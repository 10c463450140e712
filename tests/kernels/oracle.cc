#include "gridsnip/tests/kernels/oracle.h"

#include <algorithm>
#include <cmath>

namespace gridsnip::testing {
namespace {

std::vector<int64_t> SourceOfEachRegion(const Call& call) {
  if (!call.counts) return call.indices.value_or(std::vector<int64_t>(call.shape[0]));
  std::vector<int64_t> indices;
  for (size_t source = 0; source < call.counts->size(); ++source) {
    indices.insert(indices.end(), (*call.counts)[source], source);
  }
  return indices;
}

void AppendPadded(const ReferenceImage& crop, Size slot, double pad, std::vector<double>& output) {
  const ReferenceImage padded = {slot.height, slot.width, crop.channels, crop.layout};
  const size_t start = output.size();
  output.resize(start + slot.height * slot.width * crop.channels, pad);
  for (int64_t y = 0; y < crop.height; ++y) {
    for (int64_t x = 0; x < crop.width; ++x) {
      for (int64_t channel = 0; channel < crop.channels; ++channel) {
        output[start + padded.Index(y, x, channel)] = crop.values[crop.Index(y, x, channel)];
      }
    }
  }
}

}  // namespace

std::vector<double> ReferenceOutput(const Call& call, double nudge_x, double nudge_y) {
  const SampleOptions& options = call.options;
  std::vector<ReferenceImage> images = call.images;
  for (ReferenceImage& image : images) {
    image.nudge_x = nudge_x;
    image.nudge_y = nudge_y;
  }
  std::vector<ReferenceImage> crops;
  Size slot = {0, options.padded_width.value_or(0)};
  for (const int64_t source : SourceOfEachRegion(call)) {
    const ReferenceImage& image = images[source];
    const int64_t length = std::ssize(call.regions) / call.shape[0];
    const auto first = call.regions.begin() + std::ssize(crops) * length;
    const std::vector<double> region(first, first + length);
    Size size = {1, 1};
    if (call.kind == RegionKind::kGrid) size = {call.shape[1], call.shape[2]};
    if (!ListsCoordinates(call.kind)) {
      size = ReferenceSize(call.kind, region, std::ssize(crops), image.scale, options);
    }
    crops.push_back({size.height, size.width, image.channels,
                     options.output_layout.value_or(image.layout),
                     ReferenceCrop(image, call.kind, region, size, options)});
    slot = {std::max(slot.height, size.height), std::max(slot.width, size.width)};
  }
  std::vector<double> output;
  for (const ReferenceImage& crop : crops) {
    AppendPadded(crop, options.packed ? Size{crop.height, crop.width} : slot, options.pad, output);
  }
  return output;
}

Envelope ReferenceEnvelope(const Call& call) {
  double side = 0;
  for (const ReferenceImage& image : call.images) {
    side = std::max<double>({side, 1.0 * image.height, 1.0 * image.width, 48});
  }
  const double nudge = side * (call.type == ElementType::kFloat64 ? 1e-12 : 1e-6);
  const std::vector<double> centre = ReferenceOutput(call);
  Envelope envelope = {centre, centre};
  for (const double x : {-nudge, nudge}) {
    for (const double y : {-nudge, nudge}) {
      const std::vector<double> moved = ReferenceOutput(call, x, y);
      for (size_t i = 0; i < moved.size(); ++i) {
        envelope.low[i] = std::min(envelope.low[i], moved[i]);
        envelope.high[i] = std::max(envelope.high[i], moved[i]);
      }
    }
  }
  return envelope;
}

double Roundoff(ElementType type) {
  if (type == ElementType::kFloat16) return 0x1p-11;
  if (type == ElementType::kBfloat16) return 0x1p-8;
  return type == ElementType::kFloat64 ? 0x1p-53 : 0x1p-24;
}

::testing::AssertionResult MatchesReference(const Call& call, const Result& result) {
  const ElementType type = result.plan.output_type;
  const double largest = call.type == ElementType::kUint16 ? 65535 : 255;
  const double arithmetic = largest * (call.type == ElementType::kFloat64 ? 1e-12 : 1e-5);
  const auto matches = [&](double value, double low, double high) {
    double rounding = Roundoff(type) * std::abs(value);
    if (!IsFloating(type)) {
      const double most = type == ElementType::kUint8 ? 255 : 65535;
      low = std::clamp(low, 0.0, most);
      high = std::clamp(high, 0.0, most);
      // Float64 sums pass through float32 on their way to an integer.
      rounding += 0.5;
    } else if (type == ElementType::kFloat16 && high > 65504) {
      high = INFINITY;
    }
    const double slack = arithmetic + (std::isinf(rounding) ? 0 : rounding * 1.001);
    return value >= low - slack && value <= high + slack;
  };

  // The envelope costs five times as much, and most calls pass without it.
  const std::vector<double> centre = ReferenceOutput(call);
  if (centre.size() != result.values.size()) {
    return ::testing::AssertionFailure()
           << result.values.size() << " values, not " << centre.size();
  }
  Envelope envelope;
  for (size_t i = 0; i < centre.size(); ++i) {
    const double value = result.values[i];
    if (matches(value, centre[i], centre[i])) continue;
    if (envelope.low.empty()) envelope = ReferenceEnvelope(call);
    if (!matches(value, envelope.low[i], envelope.high[i])) {
      return ::testing::AssertionFailure() << "value " << i << " is " << value << ", not "
                                           << envelope.low[i] << " to " << envelope.high[i];
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace gridsnip::testing
