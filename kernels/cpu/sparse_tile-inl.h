// A sparse convolution's sums for a tile of outputs. Each starts as its bias and takes one
// multiply-add for each tap and input channel, in order, so its bits depend on nothing else.

#if defined(GRIDSNIP_CPU_SPARSE_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef GRIDSNIP_CPU_SPARSE_TILE_INL_H_
#undef GRIDSNIP_CPU_SPARSE_TILE_INL_H_
#else
#define GRIDSNIP_CPU_SPARSE_TILE_INL_H_
#endif

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "gridsnip/kernels/cpu/lanes-inl.h"
#include "gridsnip/kernels/sparse_conv_plan.h"
#include "hwy/aligned_allocator.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace gridsnip::cpu::HWY_NAMESPACE {

// A panel is the output channels whose sums fit in registers. Packed filters are a list of panels,
// each [taps,Cin,width], where the last one's width is rounded up to whole vectors.
inline constexpr int kPanelVectors = HWY_REGISTERS >= 32 ? 4 : 2;
template <typename Real>
inline constexpr int kPanel = kPanelVectors * kLanes<Real>;

template <typename Real>
int PaddedChannels(int channels) {
  static_assert(kPackedChannels % kLanes<Real> == 0);
  return DivideUp(channels, kLanes<Real>) * kLanes<Real>;
}

// Writes whole vectors, with zeros past `count`.
template <typename Element, typename Real>
HWY_INLINE void WidenRow(const Element* HWY_RESTRICT from, int count, Real* HWY_RESTRICT to) {
  const Lanes<Real> d;
  const hn::Rebind<Element, Lanes<Real>> narrow;
  int i = 0;
  for (; i + kLanes<Real> <= count; i += kLanes<Real>) {
    hn::Store(Widen(d, hn::LoadU(narrow, from + i)), d, to + i);
  }
  if (i < count) hn::Store(Widen(d, hn::LoadN(narrow, from + i, count - i)), d, to + i);
}

template <typename Element>
void PackTaps(const SparseConvTask& task, int64_t first_tap, int64_t end_tap) {
  using Real = RealFor<Element>;
  const SparseConvPlan& plan = *task.plan;
  const int64_t depth = int64_t{plan.taps} * plan.in_channels;
  for (int64_t first = 0; first < plan.out_channels; first += kPanel<Real>) {
    const int channels = std::min<int64_t>(kPanel<Real>, plan.out_channels - first);
    const int width = PaddedChannels<Real>(channels);
    for (int64_t row = first_tap * plan.in_channels; row < end_tap * plan.in_channels; ++row) {
      WidenRow(static_cast<const Element*>(task.filters) + row * plan.out_channels + first,
               channels, static_cast<Real*>(task.workspace) + first * depth + row * width);
    }
  }
}

// Adds rows [kRows,depth] times filters [depth,kVectors] to `sums`. A row may be given twice.
template <int kRows, int kVectors, typename Real>
HWY_INLINE void MultiplyAdd(const Real* const (&rows)[kRows], const Real* filters, int64_t depth,
                            Real* const (&sums)[kRows]) {
  const Lanes<Real> d;
  Vector<Real> held[kRows][kVectors];
  HWY_UNROLL(8)
  for (int r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) held[r][v] = hn::Load(d, sums[r] + v * kLanes<Real>);
  }
  int64_t channel = 0;
  do {
    Vector<Real> weights[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) weights[v] = hn::Load(d, filters + v * kLanes<Real>);
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      const Vector<Real> feature = hn::Set(d, rows[r][channel]);
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) held[r][v] = hn::MulAdd(feature, weights[v], held[r][v]);
    }
    filters += kVectors * kLanes<Real>;
  } while (++channel < depth);
  HWY_UNROLL(8)
  for (int r = 0; r < kRows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) hn::Store(held[r][v], d, sums[r] + v * kLanes<Real>);
  }
}

// One thread's, for one task.
template <typename Element>
class SparseTile {
  using Real = RealFor<Element>;

 public:
  // For tiles of up to `rows` by `channels`.
  SparseTile(const SparseConvTask& task, const Real* packed, int rows, int channels)
      : task_(task),
        plan_(*task.plan),
        packed_(packed),
        pitch_(PaddedChannels<Real>(channels)),
        room_(std::min(plan_.taps, kListedTaps) * rows + kMaxLanes),
        sums_(hwy::AllocateAligned<Real>(rows * pitch_)),
        lists_(hwy::AllocateAligned<int32_t>(2 * room_)),
        inputs_(lists_.get()),
        places_(inputs_ + room_) {}

  void Run(int64_t first_output, int rows, int64_t first_channel, int channels) {
    Start(rows, first_channel, channels);
    for (int first_tap = 0; first_tap < plan_.taps; first_tap += kListedTaps) {
      const int taps = std::min(kListedTaps, plan_.taps - first_tap);
      int starts[kListedTaps + 1] = {};
      for (int t = 0; t < taps; ++t) {
        starts[t + 1] = ListPairs(first_tap + t, first_output, rows, starts[t]);
      }
      ahead_ = {
          .end = starts[taps],
          .uses = DivideUp<int64_t>(plan_.in_channels, kDepth) * DivideUp(channels, kPanel<Real>)};
      FetchAhead(kLookahead * ahead_.uses);
      for (int t = 0; t < taps; ++t) {
        AddTap(first_tap + t, starts[t], starts[t + 1], first_channel, channels);
      }
    }
    Finish(first_output, rows, first_channel, channels);
  }

 private:
  // Pairs are listed for many taps at once, so that features can be fetched ahead across taps.
  static constexpr int kListedTaps = 32;
  static constexpr int kLookahead = 96;
  // The input channels for which a panel stays in the first-level cache.
  static constexpr int kDepth = 128;

  void Start(int rows, int64_t first_channel, int channels) {
    Real* sums = sums_.get();
    std::fill_n(sums, pitch_, 0);
    if (task_.bias != nullptr) {
      WidenRow(static_cast<const Element*>(task_.bias) + first_channel, channels, sums);
    }
    const Lanes<Real> d;
    for (int i = 0; i < pitch_; i += kLanes<Real>) {
      const Vector<Real> bias = hn::Load(d, sums + i);
      for (int row = 1; row < rows; ++row) hn::Store(bias, d, sums + row * pitch_ + i);
    }
  }

  // Appends the outputs that have a neighbour to the `count` pairs listed, and returns the total.
  int ListPairs(int64_t tap, int64_t first_output, int rows, int count) {
    const Lanes<int32_t> d;
    const int32_t* neighbours = task_.neighbours + tap * plan_.outputs + first_output;
    for (int row = 0; row < rows; row += kLanes<int32_t>) {
      const auto inputs = hn::LoadNOr(hn::Set(d, -1), d, neighbours + row, rows - row);
      const auto present = hn::Gt(inputs, hn::Set(d, -1));
      hn::StoreU(hn::Compress(inputs, present), d, inputs_ + count);
      const auto places = hn::Mul(hn::Iota(d, row), hn::Set(d, pitch_));
      hn::StoreU(hn::Compress(places, present), d, places_ + count);
      count += hn::CountTrue(d, present);
    }
    return count;
  }

  void AddTap(int64_t tap, int begin, int end, int64_t first_channel, int channels) {
    const int64_t in_channels = plan_.in_channels;
    for (int64_t done = 0; done < in_channels; done += kDepth) {
      for (int column = 0; column < channels; column += kPanel<Real>) {
        const int width = PaddedChannels<Real>(std::min(kPanel<Real>, channels - column));
        const Pass pass = {
            .features = static_cast<const Element*>(task_.features) + done,
            .filters = packed_ + (first_channel + column) * plan_.taps * in_channels +
                       (tap * in_channels + done) * width,
            .sums = sums_.get() + column,
            .depth = static_cast<int>(std::min<int64_t>(kDepth, in_channels - done))};
        AddPanel<kPanelVectors>(pass, width, begin, end);
      }
    }
  }

  // Some input channels of one tap, times one panel.
  struct Pass {
    const Element* features;
    const Real* filters;
    Real* sums;
    int depth;
  };

  template <int kVectors>
  void AddPanel(const Pass& pass, int width, int begin, int end) {
    if constexpr (kVectors > 1) {
      if (width < kVectors * kLanes<Real>) return AddPanel<kVectors - 1>(pass, width, begin, end);
    }
    constexpr int kRows = kVectors == kPanelVectors ? 6 : 8;
    for (; end - begin >= kRows; begin += kRows) AddRows<kRows, kVectors>(pass, begin, kRows);
    for (; begin < end; begin += 3) AddRows<3, kVectors>(pass, begin, end - begin);
  }

  // Repeats the last of `count` pairs when they are fewer than kRows.
  template <int kRows, int kVectors>
  HWY_INLINE void AddRows(const Pass& pass, int first, int count) {
    const int64_t in_channels = plan_.in_channels;
    FetchAhead(std::min(count, kRows));
    const Real* rows[kRows];
    Real* sums[kRows];
    HWY_UNROLL(8)
    for (int r = 0; r < kRows; ++r) {
      const int pair = first + std::min(r, count - 1);
      const Element* features = pass.features + inputs_[pair] * in_channels;
      if constexpr (std::is_same_v<Element, Real>) {
        rows[r] = features;
      } else {
        WidenRow(features, pass.depth, widened_[r]);
        rows[r] = widened_[r];
      }
      sums[r] = pass.sums + places_[pair];
    }
    MultiplyAdd<kRows, kVectors>(rows, pass.filters, pass.depth, sums);
  }

  // Keeps pace with the passes. Fetching all of a tap's features in its first would stall that.
  HWY_INLINE void FetchAhead(int64_t uses) {
    constexpr int kLine = kLineBytes / sizeof(Element);
    const int64_t count = plan_.in_channels;
    for (ahead_.owed += uses; ahead_.owed >= ahead_.uses && ahead_.next < ahead_.end;
         ahead_.owed -= ahead_.uses) {
      const Element* row =
          static_cast<const Element*>(task_.features) + inputs_[ahead_.next++] * count;
      for (int64_t i = 0; i < count; i += kLine) hwy::Prefetch(row + i);
      hwy::Prefetch(row + count - 1);
    }
  }

  void Finish(int64_t first_output, int rows, int64_t first_channel, int channels) {
    const Lanes<Real> d;
    const hn::Rebind<Element, Lanes<Real>> narrow;
    const bool relu = plan_.relu;
    for (int row = 0; row < rows; ++row) {
      Element* output = static_cast<Element*>(task_.output) +
                        (first_output + row) * plan_.out_channels + first_channel;
      for (int i = 0; i < channels; i += kLanes<Real>) {
        Vector<Real> sum = hn::Load(d, sums_.get() + row * pitch_ + i);
        // A comparison leaves NaN as it is, which a maximum may not.
        if (relu) sum = hn::IfThenZeroElse(hn::Lt(sum, hn::Zero(d)), sum);
        if (i + kLanes<Real> <= channels) {
          hn::StoreU(Narrow(narrow, sum), narrow, output + i);
        } else {
          hn::StoreN(Narrow(narrow, sum), narrow, output + i, channels - i);
        }
      }
    }
  }

  const SparseConvTask& task_;
  const SparseConvPlan& plan_;
  const Real* packed_;
  int pitch_;
  int room_;
  hwy::AlignedFreeUniquePtr<Real[]> sums_;
  hwy::AlignedFreeUniquePtr<int32_t[]> lists_;
  // For each listed pair, its input and where its output's sums start.
  int32_t* inputs_;
  int32_t* places_;
  struct {
    // The listed pairs whose features are yet to be fetched.
    int next = 0;
    int end = 0;
    // How many passes use each pair, and the uses that no fetch has answered.
    int64_t uses = 1;
    int64_t owed = 0;
  } ahead_;
  HWY_ALIGN Real widened_[8][kDepth];
};

}  // namespace gridsnip::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
