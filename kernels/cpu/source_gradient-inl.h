// The gradient of one share of a source, a chunk of output pixels at a time.

#if defined(GRIDSNIP_CPU_SOURCE_GRADIENT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_SOURCE_GRADIENT_INL_H_
#undef GRIDSNIP_CPU_SOURCE_GRADIENT_INL_H_
#else
#define GRIDSNIP_CPU_SOURCE_GRADIENT_INL_H_
#endif

#include <algorithm>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/incoming-inl.h"
#include "gridsnip/kernels/cpu/locate-inl.h"
#include "gridsnip/kernels/launch_tables.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

template <typename Real, Filter kFilter>
HWY_NOINLINE void Scatter(const TapList<Real, kFilter>* lists, int count, const Block<Real>& block,
                          int64_t channel_stride, Real* HWY_RESTRICT sums) {
  if (block.channel_pitch == 1) {
    for (int i = 0; i < count; ++i) {
      const Real* HWY_RESTRICT values = block.values + i * block.pixel_pitch;
      for (int tap = 0; tap < lists[i].count; ++tap) {
        Real* HWY_RESTRICT pixel = sums + lists[i].offsets[tap];
        const Real weight = lists[i].weights[tap];
        for (int channel = 0; channel < block.channels; ++channel)
          pixel[channel] += weight * values[channel];
      }
    }
    return;
  }
  for (int channel = 0; channel < block.channels; ++channel) {
    Real* plane = sums + channel * channel_stride;
    const Real* values = block.values + channel * block.channel_pitch;
    for (int i = 0; i < count; ++i) {
      const auto& list = lists[i];
      const auto add = [&](int taps) HWY_ATTR {
        for (int tap = 0; tap < taps; ++tap)
          plane[list.offsets[tap]] += list.weights[tap] * values[i];
      };
      constexpr int kAll = TapList<Real, kFilter>::kMost;
      list.count == kAll ? add(kAll) : add(list.count);
    }
  }
}

template <typename Real, Filter kFilter>
void SumSourceGradient(const LaunchTables& tables, const SourceShare& share,
                       ElementType source_type) {
  const Job& job = *share.job;
  const SourceEntry& source = job.sources.In(tables.bytes().data())[share.source];
  const Strides strides =
      DenseStrides(source.height, source.width, job.settings.channels, source.layout);
  const int64_t start = source.gradient_offset + share.first_channel * strides.channel;
  const bool interleaved = source.layout == Layout::kChannelsLast;
  const auto for_each_span = [&](auto visit) HWY_ATTR {
    const int64_t pixels = int64_t{source.height} * source.width;
    if (!interleaved || share.channels == job.settings.channels)
      return visit(start, pixels * share.channels);
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      visit(start + pixel * strides.pixel, share.channels);
  };
  auto* sums = static_cast<Real*>(job.gradients.sums);
  for_each_span([&](int64_t first, int64_t count)
                    HWY_ATTR { std::fill_n(sums + first, count, 0); });

  Coordinates<Real> at;
  TapList<Real, kFilter> lists[kChunkPixels];
  Real values[kChunkPixels * kShareChannels];
  const Block<Real> block = {values, interleaved ? kShareChannels : 1,
                             interleaved ? 1 : kChunkPixels, share.first_channel, share.channels};
  for (const int32_t index : share.regions) {
    const auto region = ResolveRegion<Real>(tables.bytes().data(), job, index);
    const int pixels = region.height * region.width;
    for (int first = 0; first < pixels; first += kChunkPixels) {
      const int count = std::min(kChunkPixels, pixels - first);
      (interleaved ? ReadInterleaved<Real> : ReadIncoming<Real>)(region, first, count, block);
      for (int sample = 0; sample < region.samples_y * region.samples_x; ++sample) {
        Locate(region, first, count, sample, 1, at);
        for (int i = 0; i < count; ++i)
          lists[i].Set(point::TapsAt<kFilter>(region, {at.x[i], at.y[i]}), strides, 0);
        Scatter(lists, count, block, strides.channel, sums + start);
      }
    }
  }

  if (job.gradients.sums == job.gradients.sources) return;
  Pixels::Floating(source_type, [&]<typename Pixel>() HWY_ATTR {
    for_each_span([&](int64_t first, int64_t count) HWY_ATTR {
      ConvertValues<Real, Pixel>(sums + first, count, 1, 0,
                                 static_cast<Pixel*>(job.gradients.sources) + first);
    });
  });
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
