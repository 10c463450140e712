#include "gridsnip/client/command/crops.h"

#include <algorithm>
#include <string>
#include <utility>

#include "gridsnip/core/strides.h"

namespace gridsnip::command {
namespace {

int64_t At(const Strides& strides, int64_t y, int64_t x, int64_t channel) {
  return y * strides.row + x * strides.pixel + channel * strides.channel;
}

// The room that a padded output has for each crop.
Size SlotOf(const SampleReply& reply) {
  const int height_axis = reply.layout == Layout::kChannelsLast ? 1 : 2;
  return {reply.output.shape[height_axis], reply.output.shape[height_axis + 1]};
}

}  // namespace

std::vector<Tensor> SplitCrops(const SampleReply& reply, Layout layout) {
  const int64_t element_size = ElementSize(reply.output.type);
  const int64_t channels = reply.channels;
  const bool packed = !reply.offsets.empty();
  std::vector<Tensor> crops;
  for (int64_t i = 0; i < std::ssize(reply.sizes); ++i) {
    const auto [height, width] = reply.sizes[i];
    const Size slot = packed ? reply.sizes[i] : SlotOf(reply);
    const int64_t slot_elements = slot.height * slot.width * channels;
    const std::string input(
        reply.output.bytes.Subcord((packed ? reply.offsets[i] : i * slot_elements) * element_size,
                                   slot_elements * element_size));
    const Strides from = DenseStrides(slot.height, slot.width, channels, reply.layout);
    const Strides to = DenseStrides(height, width, channels, layout);
    std::string output(height * width * channels * element_size, '\0');
    for (int64_t y = 0; y < height; ++y) {
      for (int64_t x = 0; x < width; ++x) {
        for (int64_t c = 0; c < channels; ++c) {
          std::copy_n(&input[At(from, y, x, c) * element_size], element_size,
                      &output[At(to, y, x, c) * element_size]);
        }
      }
    }
    crops.push_back({reply.output.type,
                     layout == Layout::kChannelsLast ? Shape{height, width, channels}
                                                     : Shape{channels, height, width},
                     absl::Cord(std::move(output))});
  }
  return crops;
}

}  // namespace gridsnip::command
