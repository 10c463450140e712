// The last stage of the CPU kernel: normalises a block and writes it in the output's type and
// layout.

#if defined(GRIDSNIP_CPU_STORE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_STORE_INL_H_
#undef GRIDSNIP_CPU_STORE_INL_H_
#else
#define GRIDSNIP_CPU_STORE_INL_H_
#endif

#include <algorithm>
#include <cstring>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"
#include "hwy/cache_control.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Interleaves `count` elements from each of the rows of `planes`, which have room for `pitch`.
template <typename Bits, int kChannels>
HWY_NOINLINE void InterleavePlanes(const void* planes, int pitch, int count, void* output) {
  const hn::ScalableTag<Bits> d;
  constexpr int kStep = hn::MaxLanes(hn::ScalableTag<Bits>());
  const auto store = [&](int i, Bits* to) HWY_ATTR {
    const auto at = [&](int k) HWY_ATTR {
      return hn::LoadU(d, static_cast<const Bits*>(planes) + k * pitch + i);
    };
    if constexpr (kChannels == 2) {
      hn::StoreInterleaved2(at(0), at(1), d, to);
    } else if constexpr (kChannels == 3) {
      hn::StoreInterleaved3(at(0), at(1), at(2), d, to);
    } else {
      hn::StoreInterleaved4(at(0), at(1), at(2), at(3), d, to);
    }
  };
  auto* pixels = static_cast<Bits*>(output);
  int i = 0;
  for (; i + kStep <= count; i += kStep) store(i, pixels + i * kChannels);
  if (i == count) return;
  Bits rest[kStep * kChannels];
  store(i, rest);
  std::memcpy(pixels + i * kChannels, rest, sizeof(Bits) * (count - i) * kChannels);
}

template <typename Real>
class Writer {
 public:
  // `staging` has room for a block, or a chunk if that is more, in whole vectors each way.
  Writer(const Region<Real>& region, Real* staging)
      : region_(region),
        staging_(staging),
        element_size_(ElementSize(region.output_type)),
        convert_(Pixels::Any(region.output_type, []<typename Pixel>() -> Converter {
          return ConvertValues<Real, Pixel>;
        })) {}

  // Writes a block of `count` pixels, the first of which is pixel number `first` of the crop.
  HWY_NOINLINE void WriteCrop(const Block<Real>& block, int first, int count) const {
    ForEachRun(region_, first, count, [&](int done, int pixel, int run) HWY_ATTR {
      Block<Real> rest = block;
      rest.values += int64_t{done} * block.pixel_pitch;
      if (region_.output_pixel_stride == 1) {
        WritePlanes(rest, pixel, run);
      } else {
        WriteInterleaved(rest, pixel, run);
      }
    });
  }

  // Asks for part number `part`, of `count`, of the lines that a block will be written to.
  void Prefetch(const Block<Real>& block, int pixel, int count, int part) const {
    const auto fetch = [&](int64_t index, int elements) HWY_ATTR {
      const std::byte* start = At(index);
      for (int i = 0; i < elements * element_size_; i += kLineBytes) hwy::Prefetch(start + i);
    };
    if (region_.output_pixel_stride != 1) {
      return fetch(region_.OutputIndex(pixel + part, 0), block.channels);
    }
    for (int channel = part; channel < block.channels; channel += count) {
      fetch(region_.OutputIndex(pixel, region_.RuleOf(block.first_channel + channel).destination),
            count);
    }
  }

  // Writes the pad value to the tile's pixels that lie past the crop.
  HWY_NOINLINE void WritePad(const TileRange& tile) const {
    if (region_.height == region_.slot.height && region_.width == region_.slot.width) return;
    std::fill_n(staging_, kChunkPixels, region_.pad);
    const int width = region_.slot.width;
    for (int row = tile.first_cell / width; row * width < tile.end_cell; ++row) {
      const int first =
          std::max(tile.first_cell, row * width + (row < region_.height ? region_.width : 0));
      const int64_t count = std::min(tile.end_cell, (row + 1) * width) - first;
      if (region_.output_pixel_stride != 1) {
        Repeat(count * region_.channels, region_.OutputIndex(first, 0));
        continue;
      }
      for (int channel = tile.first_channel; channel < tile.end_channel; ++channel) {
        Repeat(count, region_.OutputIndex(first, region_.RuleOf(channel).destination));
      }
    }
  }

 private:
  // From this many channels, a pixel is worth a conversion of its own.
  static constexpr int kLongPixel = 64;
  // Fewer pixels do not repay gathering the rules into vectors.
  static constexpr int kFewestStagedInVectors = 4;

  using Converter = void (*)(const Real*, int64_t, Real, Real, void*);

  [[nodiscard]] std::byte* At(int64_t index) const {
    return static_cast<std::byte*>(region_.output) + index * element_size_;
  }

  void Convert(const Real* values, int64_t count, Real scale, Real bias, int64_t index) const {
    convert_(values, count, scale, bias, At(index));
  }

  void Repeat(int64_t count, int64_t index) const {
    for (int64_t done = 0; done < count; done += kChunkPixels) {
      Convert(staging_, std::min<int64_t>(count - done, kChunkPixels), 1, 0, index + done);
    }
  }

  void WritePlanes(Block<Real> block, int pixel, int count) const {
    if (block.pixel_pitch != 1) {
      const int pitch = WholeVectors(count);
      Transpose(block.values, block.pixel_pitch, count, block.channels, staging_, pitch);
      block = {staging_, 1, pitch, block.first_channel, block.channels};
    }
    for (int channel = 0; channel < block.channels; ++channel) {
      const ChannelRule<Real> rule = region_.RuleOf(block.first_channel + channel);
      Convert(block.values + channel * block.channel_pitch, count, rule.scale, rule.bias,
              region_.OutputIndex(pixel, rule.destination));
    }
  }

  // The block holds every channel.
  void WriteInterleaved(const Block<Real>& block, int pixel, int count) const {
    const int channels = block.channels;
    const int64_t index = region_.OutputIndex(pixel, 0);
    const bool long_runs = block.pixel_pitch == channels || channels >= kLongPixel;
    if (block.pixel_pitch != 1 && region_.channel_rules == nullptr && long_runs) {
      const int run = block.pixel_pitch == channels ? count : 1;
      for (int64_t i = 0; i < count; i += run) {
        Convert(block.values + i * block.pixel_pitch, int64_t{run} * channels,
                region_.sample_weight, 0, index + i * channels);
      }
      return;
    }
    if (block.pixel_pitch == 1 && channels == 2) return Interleave<2>(block, count, index);
    if (block.pixel_pitch == 1 && channels == 3) return Interleave<3>(block, count, index);
    if (block.pixel_pitch == 1 && channels == 4) return Interleave<4>(block, count, index);
    const bool in_vectors = block.pixel_pitch != 1 && count >= kFewestStagedInVectors;
    if (!in_vectors || !StageInOrder(block, count)) Stage(block, count);
    Convert(staging_, int64_t{count} * channels, 1, 0, index);
  }

  // Normalises the block's pixels, and lays them back to back.
  void Stage(const Block<Real>& block, int count) const {
    for (int channel = 0; channel < block.channels; ++channel) {
      const ChannelRule<Real> rule = region_.RuleOf(channel);
      const Real* values = block.values + channel * block.channel_pitch;
      for (int i = 0; i < count; ++i) {
        staging_[i * block.channels + rule.destination] =
            values[i * block.pixel_pitch] * rule.scale + rule.bias;
      }
    }
  }

  // The same for an interleaved block, in vectors. Gives up if a channel changes its place.
  bool StageInOrder(const Block<Real>& block, int count) const {
    const Lanes<Real> d;
    const int channels = block.channels;
    Real* HWY_RESTRICT staging = staging_;
    // The last vector comes first, as it runs over into the next pixel.
    for (int first = (channels - 1) / kLanes<Real> * kLanes<Real>; first >= 0;
         first -= kLanes<Real>) {
      Real scales[kLanes<Real>] = {};
      Real biases[kLanes<Real>] = {};
      for (int k = 0; k < std::min(kLanes<Real>, channels - first); ++k) {
        const ChannelRule<Real> rule = region_.RuleOf(first + k);
        if (rule.destination != first + k) return false;
        scales[k] = rule.scale;
        biases[k] = rule.bias;
      }
      const auto scale = hn::LoadU(d, scales);
      const auto bias = hn::LoadU(d, biases);
      for (int i = 0; i < count; ++i) {
        const auto values = hn::LoadU(d, block.values + i * block.pixel_pitch + first);
        hn::StoreU(hn::Add(hn::Mul(values, scale), bias), d, staging + i * channels + first);
      }
    }
    return true;
  }

  // Converts first, as narrow elements take fewer shuffles.
  template <int kChannels>
  void Interleave(const Block<Real>& block, int count, int64_t index) const {
    alignas(64) std::byte planes[sizeof(double) * kChannels * kChunkPixels];
    for (int channel = 0; channel < kChannels; ++channel) {
      const ChannelRule<Real> rule = region_.RuleOf(channel);
      convert_(block.values + channel * block.channel_pitch, count, rule.scale, rule.bias,
               planes + rule.destination * kChunkPixels * element_size_);
    }
    const auto interleave = Pixels::Any(region_.output_type, []<typename Pixel>() {
      return &InterleavePlanes<hwy::UnsignedFromSize<sizeof(Pixel)>, kChannels>;
    });
    interleave(planes, kChunkPixels, count, At(index));
  }

  const Region<Real>& region_;
  Real* staging_;
  int element_size_;
  Converter convert_;
};

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
