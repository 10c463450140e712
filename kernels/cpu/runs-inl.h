// Reads a short run of elements for each lane, from an address of its own. Broadcasts and blends
// are several times as fast as the gather instruction, on AMD and on Intel with current microcode.

#if defined(GRIDSNIP_CPU_RUNS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_RUNS_INL_H_
#undef GRIDSNIP_CPU_RUNS_INL_H_
#else
#define GRIDSNIP_CPU_RUNS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "gridsnip/kernels/cpu/chunk.h"
#include "gridsnip/kernels/cpu/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// Fills a vector with `kCount` pieces of 8 or 16 bytes, from lanes `kStep` apart.
template <int kBytes, int kCount, int kStep, class D, class Address>
HWY_INLINE hn::VFromD<D> LoadPieces(D d, Address address, int lane) {
  const hn::Repartition<uint64_t, D> wide;
  if constexpr (kCount > 1) {
    const auto lower = LoadPieces<kBytes, kCount / 2, kStep>(wide, address, lane);
    const auto upper =
        LoadPieces<kBytes, kCount / 2, kStep>(wide, address, lane + kCount / 2 * kStep);
    if constexpr (kBytes * kCount == 16) {
      return hn::BitCast(d, hn::OddEven(upper, lower));
    } else if constexpr (kBytes * kCount == 32) {
      return hn::BitCast(d, hn::OddEvenBlocks(upper, lower));
    } else {
      return hn::BitCast(d, hn::ConcatUpperLower(wide, upper, lower));
    }
  } else if constexpr (kBytes == 16) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(address(lane));
    return hn::BitCast(d, hn::LoadDup128(hn::Repartition<uint8_t, D>(), bytes));
  } else {
    uint64_t bytes;
    std::memcpy(&bytes, address(lane), sizeof(bytes));
    return hn::BitCast(d, hn::Set(wide, bytes));
  }
}

// Reads `kBytes` bytes at each `address(lane)`. Vector number i gets word number i of every lane.
template <int kBytes, class D, class Address>
HWY_INLINE void LoadWords(D d, Address address, hn::VFromD<D>* words) {
  constexpr int kPiece = std::min(kBytes, 16);
  constexpr int kWords = kPiece / sizeof(hn::TFromD<D>);
  constexpr int kPieces = hn::MaxLanes(D()) / kWords;
  const auto first = LoadPieces<kPiece, kPieces, kWords>(d, address, 0);
  const auto second = LoadPieces<kPiece, kPieces, kWords>(d, address, 1);
  if constexpr (kWords == 2) {
    words[0] = hn::InterleaveEven(d, first, second);
    words[1] = hn::InterleaveOdd(d, first, second);
  } else {
    const auto third = LoadPieces<kPiece, kPieces, kWords>(d, address, 2);
    const auto fourth = LoadPieces<kPiece, kPieces, kWords>(d, address, 3);
    const auto low_even = hn::InterleaveLower(d, first, third);
    const auto low_odd = hn::InterleaveLower(d, second, fourth);
    const auto high_even = hn::InterleaveUpper(d, first, third);
    const auto high_odd = hn::InterleaveUpper(d, second, fourth);
    words[0] = hn::InterleaveLower(d, low_even, low_odd);
    words[1] = hn::InterleaveUpper(d, low_even, low_odd);
    words[2] = hn::InterleaveLower(d, high_even, high_odd);
    words[3] = hn::InterleaveUpper(d, high_even, high_odd);
  }
  if constexpr (kBytes > kPiece) {
    LoadWords<kBytes - kPiece>(
        d, [&](int lane) HWY_ATTR { return address(lane) + kPiece; }, words + kWords);
  }
}

// `kElements` neighbouring elements for each lane. Reads `RunBytes` bytes to get them.
template <typename Pixel, int kElements>
class Runs {
  using Real = RealFor<Pixel>;
  using Words = hn::RebindToUnsigned<Lanes<Real>>;
  static constexpr int kBytes = RunBytes<Pixel>(kElements);
  static constexpr int kPerWord = std::max<int>(4 / sizeof(Pixel), 1);

 public:
  HWY_INLINE Runs(const std::byte* base, const int32_t* offsets) {
    LoadWords<kBytes>(Words(), [&](int lane) HWY_ATTR { return base + offsets[lane]; }, words_);
  }

  HWY_INLINE Vector<Real> operator[](int index) const {
    const Lanes<Real> d;
    const auto word = words_[index / kPerWord];
    const int place = index % kPerWord;
    if constexpr (std::is_same_v<Pixel, Real>) {
      return hn::BitCast(d, word);
    } else if constexpr (std::is_integral_v<Pixel>) {
      return hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<Words>(), Field(word, place)));
    } else {
      const auto halves = hn::BitCast(hn::Repartition<Pixel, Words>(), word);
      return place == 0 ? hn::PromoteEvenTo(d, halves) : hn::PromoteOddTo(d, halves);
    }
  }

 private:
  static HWY_INLINE hn::VFromD<Words> Field(hn::VFromD<Words> word, int place) {
    constexpr int kBits = 8 * sizeof(Pixel);
    if (place == kPerWord - 1) return hn::ShiftRightSame(word, place * kBits);
    if (place > 0 && HWY_TARGET != HWY_SSE2) {
      const uint32_t byte = 0x80808000 + place;
      return hn::TableLookupBytesOr0(
          word, hn::Dup128VecFromValues(Words(), byte, byte + 4, byte + 8, byte + 12));
    }
    if (place > 0) word = hn::ShiftRightSame(word, place * kBits);
    return hn::And(word, hn::Set(Words(), (1U << kBits) - 1));
  }

  hn::VFromD<Words> words_[kBytes / sizeof(Real)];
};

// Where each row of a square of taps starts, for the square at offset 0.
template <Filter kFilter>
HWY_INLINE auto TapRows(const void* plane, int64_t row_bytes) {
  std::array<const std::byte*, TapCount(kFilter)> rows;
  for (int row = 0; row < TapCount(kFilter); ++row) {
    rows[row] = static_cast<const std::byte*>(plane) + row * row_bytes;
    // Or else the compiler spends an addition on each address.
    hwy::PreventElision(rows[row]);
  }
  return rows;
}

// to[column][row] = from[row][column]. Both have room for whole vectors of rows, and for a
// multiple of four columns. Even so `to_pitch` may be `rows`, as what runs over is overwritten.
template <typename Real>
HWY_NOINLINE void Transpose(const Real* HWY_RESTRICT from, int64_t from_pitch, int rows,
                            int columns, Real* HWY_RESTRICT to, int64_t to_pitch) {
  constexpr int kColumns = 16 / sizeof(Real);
  const Lanes<Real> d;
  for (int row = (rows - 1) / kLanes<Real> * kLanes<Real>; row >= 0; row -= kLanes<Real>) {
    for (int column = 0; column < columns; column += kColumns) {
      const Real* corner = from + row * from_pitch + column;
      Vector<Real> vectors[kColumns];
      LoadWords<16>(d, [&](int lane) HWY_ATTR { return corner + lane * from_pitch; }, vectors);
      for (int i = 0; i < kColumns; ++i) {
        hn::StoreU(vectors[i], d, to + (column + i) * to_pitch + row);
      }
    }
  }
}

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
