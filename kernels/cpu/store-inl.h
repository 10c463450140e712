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
#include <utility>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/cpu/runs-inl.h"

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
  // The block is used up.
  HWY_NOINLINE void WriteCrop(Block<Real> block, int first, int count) const {
    const int channels = block.channels;
    if (region_.output_pixel_stride == 1) {
      Real* spare = staging_;
      if (block.pixel_pitch != 1) {
        Transpose(block.values, block.pixel_pitch, count, channels, spare, WholeVectors(count));
        block = {std::exchange(spare, block.values), 1, WholeVectors(count), block.first_channel,
                 channels};
      }
      if (region_.channels > 1 && count >= region_.output_channel_stride) {
        return WriteWholePlanes(block, count, spare);
      }
    } else if (block.pixel_pitch == 1 && channels > kFewChannels && ApplyRules(block, count)) {
      Transpose(block.values, block.channel_pitch, channels, count, staging_, channels);
      return ForEachRun(region_, first, count, [&](int done, int pixel, int run) HWY_ATTR {
        Finish(staging_ + done * channels, run * channels, region_.OutputIndex(pixel, 0));
      });
    }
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
  // From this many values, a pixel or a plane is worth a conversion of its own.
  static constexpr int kLongRun = 64;
  // Fewer pixels do not repay gathering the rules into vectors.
  static constexpr int kFewestStagedInVectors = 4;

  using Converter = void (*)(const Real*, int64_t, Real, Real, void*);

  [[nodiscard]] std::byte* At(int64_t index) const {
    return static_cast<std::byte*>(region_.output) + index * element_size_;
  }

  void Convert(const Real* values, int64_t count, Real scale, Real bias, int64_t index) const {
    convert_(values, count, scale, bias, At(index));
  }

  // For values that `ApplyRules` has seen. Adding -0 changes no value, not even -0.
  void Finish(const Real* values, int64_t count, int64_t index) const {
    const bool plain = region_.channel_rules == nullptr;
    Convert(values, count, plain ? region_.sample_weight : 1, plain ? 0 : -Real{0}, index);
  }

  void Repeat(int64_t count, int64_t index) const {
    for (int64_t done = 0; done < count; done += kChunkPixels) {
      Convert(staging_, std::min<int64_t>(count - done, kChunkPixels), 1, 0, index + done);
    }
  }

  // To a planar block, in place. Does nothing and gives up if a channel changes its place.
  [[nodiscard]] bool ApplyRules(const Block<Real>& block, int count) const {
    const Lanes<Real> d;
    if (region_.channel_rules == nullptr) return true;
    for (int k = 0; k < block.channels; ++k) {
      const int channel = block.first_channel + k;
      if (region_.RuleOf(channel).destination != channel) return false;
    }
    for (int channel = 0; channel < block.channels; ++channel) {
      const ChannelRule<Real> rule = region_.RuleOf(block.first_channel + channel);
      Real* row = block.values + channel * block.channel_pitch;
      for (int i = 0; i < count; i += kLanes<Real>) {
        hn::Store(hn::MulAdd(hn::Load(d, row + i), hn::Set(d, rule.scale), hn::Set(d, rule.bias)),
                  d, row + i);
      }
    }
    return true;
  }

  // The block holds one whole crop, or a stack. Short planes are laid back to back in `spare`.
  void WriteWholePlanes(Block<Real> block, int count, Real* HWY_RESTRICT spare) const {
    const Lanes<Real> d;
    const int plane = region_.output_channel_stride;
    if (plane >= kLongRun || !ApplyRules(block, count)) {
      for (int done = 0; done < count; done += plane, block.values += plane) {
        WritePlanes(block, done * region_.channels, plane);
      }
      return;
    }
    Real* to = spare;
    for (int done = 0; done < count; done += plane) {
      const Real* from = block.values + done;
      for (int channel = 0; channel < block.channels; ++channel) {
        hn::StoreU(hn::LoadU(d, from), d, to);
        for (int i = kLanes<Real>; i < plane; i += kLanes<Real>) {
          hn::StoreU(hn::LoadU(d, from + i), d, to + i);
        }
        from += block.channel_pitch;
        to += plane;
      }
    }
    const int run = block.channels == region_.channels ? count : plane;
    for (int done = 0; done < count; done += run) {
      Finish(spare + done * block.channels, run * block.channels,
             region_.OutputIndex(done * region_.channels, block.first_channel));
    }
  }

  void WritePlanes(const Block<Real>& block, int pixel, int count) const {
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
    const bool long_runs = block.pixel_pitch == channels || channels >= kLongRun;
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
