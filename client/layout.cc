#include "gridsnip/client/layout.h"

#include "gridsnip/core/status_macros.h"

namespace gridsnip {

absl::Status InferLayouts(std::vector<Source>& sources) {
  constexpr int64_t kMostColorChannels = 4;
  Layout of_the_others = Layout::kChannelsLast;
  for (size_t i = 0; i < sources.size(); ++i) {
    Source& source = sources[i];
    const auto* pixels = std::get_if<Tensor>(&source.content);
    if (!source.layout && pixels != nullptr && pixels->shape.size() >= 3) {
      const bool first = pixels->shape.end()[-3] <= kMostColorChannels;
      const bool last = pixels->shape.back() <= kMostColorChannels;
      if (first == last) {
        return Invalid("sources[", i, "] has shape ", ShapeText(pixels->shape),
                       ", which could be nchw or nhwc; give its layout");
      }
      source.layout = first ? Layout::kChannelsFirst : Layout::kChannelsLast;
    }
    of_the_others = source.layout.value_or(of_the_others);
  }
  for (Source& source : sources) {
    if (!source.layout && std::holds_alternative<Tensor>(source.content)) {
      source.layout = of_the_others;
    }
  }
  return absl::OkStatus();
}

}  // namespace gridsnip
