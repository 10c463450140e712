// The coordinate, padding and weight rules, over Highway's vector operations.
//
// This is a fragment without an include guard. taps.h includes it after operations on single
// numbers, for CUDA and for the CPU's edge cases; the CPU kernel includes it once per SIMD target.
// `d` is a lane tag, and indices are held as floating-point numbers.

template <class D, class V, typename Real>
GRIDSNIP_SHARED V Evaluate(D d, const Polynomial<Real>& p, V s, V t) {
  // Grouped by t, so that a thread walking down a column computes the rest once.
  return MulAdd(MulAdd(Set(d, p.per_st), s, Set(d, p.per_t)), t,
                MulAdd(Set(d, p.per_s), s, Set(d, p.constant)));
}

// The source coordinates of the point (s, t) of a crop.
template <class D, class V, typename Real>
GRIDSNIP_SHARED void MapPoint(D d, const Mapping<Real>& map, V s, V t, V& x, V& y) {
  const V w =
      MulAdd(Set(d, map.w.per_t), t, MulAdd(Set(d, map.w.per_s), s, Set(d, map.w.constant)));
  const V inverse = Reciprocal(d, w);
  x = MulAdd(Evaluate(d, map.x, s, t), inverse, Set(d, map.origin_x));
  y = MulAdd(Evaluate(d, map.y, s, t), inverse, Set(d, map.origin_y));
}

// Where sample number `sample` lies within its output pixel.
template <typename Real>
GRIDSNIP_SHARED Real SampleOffset(int sample, Real step) {
  return (sample + Real{0.5}) * step;
}

template <class D, class V, typename Real>
GRIDSNIP_SHARED auto IsWithin(D d, V value, Real low, Real high) {
  return And(Ge(value, Set(d, low)), Le(value, Set(d, high)));
}

// False where the sample is the fill value whatever its taps.
template <class D, class V, typename Real>
GRIDSNIP_SHARED auto IsKept(D d, const Axis<Real>& across, const Axis<Real>& down, V x, V y) {
  return And(IsWithin(d, x, across.keep_low, across.keep_high),
             IsWithin(d, y, down.keep_low, down.keep_high));
}

template <class D, class V, typename Real>
GRIDSNIP_SHARED V ToIndex(D d, const Axis<Real>& axis, V coordinate) {
  return MulAdd(coordinate, Set(d, axis.scale), Set(d, axis.offset));
}

template <class D, class V, typename Real>
GRIDSNIP_SHARED V Limit(D d, V value, Real low, Real high) {
  return Min(Max(value, Set(d, low)), Set(d, high));
}

template <typename Real>
GRIDSNIP_SHARED Real MirrorPeriod(const Axis<Real>& axis) {
  return std::max<Real>(2 * (axis.last + 2 * axis.mirror_margin), 1);
}

// How far `index` lies into the repeating pair of the source and its mirror image.
template <class D, class V, typename Real>
GRIDSNIP_SHARED V MirrorPhase(D d, const Axis<Real>& axis, V index) {
  const V period = Set(d, MirrorPeriod(axis));
  const V distance = Abs(Add(index, Set(d, axis.mirror_margin)));
  return Sub(distance, Mul(Floor(Div(distance, period)), period));
}

// The index that stands in for one outside the source, under any padding but `zeros`.
template <class D, class V, typename Real>
GRIDSNIP_SHARED V BringInside(D d, const Axis<Real>& axis, Padding padding, V index) {
  if (padding == Padding::kReflection) {
    const V phase = MirrorPhase(d, axis, index);
    index = Sub(Min(phase, Sub(Set(d, MirrorPeriod(axis)), phase)), Set(d, axis.mirror_margin));
  }
  return Limit(d, index, Real{0}, axis.last);
}

// The index around which a filter's taps lie. Bicubic pads each tap; the others pad this index.
template <Filter kFilter, class D, class V, class M, typename Real>
GRIDSNIP_SHARED V FilterCentre(D d, const Axis<Real>& axis, Padding padding, V coordinate, M kept) {
  // A finite coordinate can still overflow when it is scaled.
  constexpr Real kFar = 1 / std::numeric_limits<Real>::epsilon() * 2;
  const V index = Limit(d, IfThenElseZero(kept, ToIndex(d, axis, coordinate)), -kFar, kFar);
  if (kFilter == Filter::kBicubic || padding == Padding::kZeros) return index;
  return BringInside(d, axis, padding, index);
}

template <Filter kFilter, class D, class V>
GRIDSNIP_SHARED V FirstTap(D d, V centre) {
  if constexpr (kFilter == Filter::kNearest) return Round(centre);
  if constexpr (kFilter == Filter::kBilinear) return Floor(centre);
  return Sub(Floor(centre), Set(d, 1));
}

// The index of tap number `tap`. Outside the source, it stands for the fill value.
template <Filter kFilter, class D, class V, typename Real>
GRIDSNIP_SHARED V TapIndex(D d, const Axis<Real>& axis, Padding padding, V centre, int tap) {
  const V index = Add(FirstTap<kFilter>(d, centre), Set(d, tap));
  if (kFilter != Filter::kBicubic || padding == Padding::kZeros) return index;
  return BringInside(d, axis, padding, index);
}

// Whether the taps around `centre`, and `kSpare` pixels after them, are sure to be in the source,
// where no padding rule applies.
template <Filter kFilter, int kSpare = 0, class D, class V, typename Real>
GRIDSNIP_SHARED auto HasInnerTaps(D d, const Axis<Real>& axis, V centre) {
  constexpr Real kMargin = kFilter == Filter::kBicubic ? 1 : 0;
  return And(Ge(centre, Set(d, kMargin)), Lt(centre, Set(d, axis.last - (kMargin + kSpare))));
}

// The weight of tap number `tap`, for a centre that lies `fraction` past a pixel's.
template <Filter kFilter, class D, class V>
GRIDSNIP_SHARED V TapWeight(D d, V fraction, int tap) {
  const V one = Set(d, 1);
  if constexpr (kFilter == Filter::kNearest) return one;
  if constexpr (kFilter == Filter::kBilinear) return tap == 0 ? Sub(one, fraction) : fraction;
  // The cubic convolution kernel, factored so that a whole-numbered centre gives exact weights.
  const V near = tap < 2 ? fraction : Sub(one, fraction);
  const V far = Sub(one, near);
  if (tap == 0 || tap == 3) return Mul(Mul(Set(d, kCubicA), near), Mul(far, far));
  return MulAdd(MulAdd(Set(d, kCubicA + 2), near, Set(d, -(kCubicA + 3))), Mul(near, near), one);
}
