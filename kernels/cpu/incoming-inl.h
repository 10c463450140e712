// Reads the gradient of the output, which undoes what store-inl.h does.

#if defined(GRIDSNIP_CPU_INCOMING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_INCOMING_INL_H_
#undef GRIDSNIP_CPU_INCOMING_INL_H_
#else
#define GRIDSNIP_CPU_INCOMING_INL_H_
#endif

#include <algorithm>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Fills a block with the gradient of each sample of `count` pixels of the crop, from `first` on.
template <typename Real>
HWY_NOINLINE void ReadIncoming(const Region<Real>& region, int first, int count,
                               const Block<Real>& block) {
  Pixels::Floating(region.output_type, [&]<typename Output>() HWY_ATTR {
    ForEachRun(region, first, count, [&](int done, int pixel, int run) HWY_ATTR {
      for (int channel = 0; channel < block.channels; ++channel) {
        const ChannelRule<Real> rule = region.RuleOf(block.first_channel + channel);
        const Output* incoming =
            static_cast<const Output*>(region.output) + region.OutputIndex(pixel, rule.destination);
        Real* values = block.values + channel * block.channel_pitch + done * block.pixel_pitch;
        for (int i = 0; i < run; ++i) {
          values[i * block.pixel_pitch] =
              hwy::ConvertScalarTo<Real>(incoming[int64_t{i} * region.output_pixel_stride]) *
              rule.scale;
        }
      }
    });
  });
}

// The same for a block of interleaved channels, each pixel of which has room for whole vectors.
template <typename Real>
HWY_NOINLINE void ReadInterleaved(const Region<Real>& region, int first, int count,
                                  const Block<Real>& block) {
  if (region.output_pixel_stride != 1 || block.channels <= kFewChannels) {
    return ReadIncoming(region, first, count, block);
  }
  constexpr int kPitch = kChunkPixels + kMaxLanes;
  Real rows[kMaxLanes * kPitch];
  for (int done = 0; done < block.channels; done += kMaxLanes) {
    const int channels = std::min(kMaxLanes, block.channels - done);
    ReadIncoming(region, first, count, {rows, 1, kPitch, block.first_channel + done, channels});
    Transpose(rows, kPitch, channels, count, block.values + done, block.pixel_pitch);
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
