#include "gridsnip/kernels/cpu/region_order.h"

#include <algorithm>
#include <ranges>
#include <tuple>

#include "gridsnip/kernels/cpu/chunk.h"

namespace gridsnip::cpu {
namespace {

// Placing a region costs as much as a few hundred samples.
constexpr double kLeastSamples = 1 << 13;
// A source is walked in bands of this many rows, back and forth.
constexpr int kBandRows = 24;

template <typename Real>
std::vector<int32_t> SortByCentre(const std::byte* tables, const Job& job) {
  std::vector<std::tuple<int, int, int, int32_t>> places;
  places.reserve(job.settings.regions);
  for (int32_t index = 0; index < job.settings.regions; ++index) {
    const Region<Real> region = ResolveRegion<Real>(tables, job, index);
    const auto centre = point::TapsAt<Filter::kNearest>(
        region, point::Locate(region, region.height / 2, region.width / 2, 0, 0));
    const int band = centre.y.index[0] / kBandRows;
    const int along = band % 2 == 0 ? centre.x.index[0] : -centre.x.index[0];
    places.emplace_back(SourceIndexOf(tables, job, index), band, along, index);
  }
  std::ranges::sort(places);
  return places | std::views::elements<3> | std::ranges::to<std::vector>();
}

}  // namespace

std::vector<int32_t> NeighboursTogether(const LaunchTables& tables, size_t job,
                                        ElementType source_type) {
  const JobSettings& settings = tables.job(job).settings;
  const double samples = static_cast<double>(settings.channels) * settings.height * settings.width *
                         std::max(settings.samples * settings.samples, 1);
  if (settings.regions < 3 || settings.channels <= kFewChannels || samples < kLeastSamples) {
    return {};
  }
  const auto sort =
      source_type == ElementType::kFloat64 ? SortByCentre<double> : SortByCentre<float>;
  return sort(tables.bytes().data(), tables.job(job));
}

}  // namespace gridsnip::cpu
