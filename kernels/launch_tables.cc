#include "gridsnip/kernels/launch_tables.h"

#include <cstring>
#include <utility>

#include "gridsnip/kernels/region.h"

namespace gridsnip {
namespace {

std::vector<SourceEntry> SourceEntries(const SampleTask& task) {
  const SamplePlan& plan = *task.plan;
  std::vector<SourceEntry> entries;
  entries.reserve(plan.sources.size());
  int64_t gradient_offset = 0;
  for (size_t i = 0; i < plan.sources.size(); ++i) {
    const SourceShape& shape = plan.sources[i];
    const Strides strides = StridesOf(task, i);
    entries.push_back({.pixels = task.sources[i].pixels,
                       .channel_stride = static_cast<uint32_t>(strides.channel),
                       .row_stride = static_cast<int32_t>(strides.row),
                       .pixel_stride = static_cast<int32_t>(strides.pixel),
                       .height = static_cast<int32_t>(shape.height),
                       .width = static_cast<int32_t>(shape.width),
                       .scale = shape.scale,
                       .gradient_offset = gradient_offset,
                       .layout = shape.layout});
    gradient_offset += shape.height * shape.width * plan.settings.channels;
  }
  return entries;
}

std::vector<ChannelRule<float>> SinglePrecision(const std::vector<ChannelRule<double>>& rules) {
  std::vector<ChannelRule<float>> narrow;
  narrow.reserve(rules.size());
  for (const auto& [scale, bias, destination] : rules) {
    narrow.push_back({static_cast<float>(scale), static_cast<float>(bias), destination});
  }
  return narrow;
}

}  // namespace

Strides StridesOf(const SampleTask& task, size_t index) {
  const SourceShape& shape = task.plan->sources[index];
  return task.sources[index].strides.value_or(
      DenseStrides(shape.height, shape.width, task.plan->settings.channels, shape.layout));
}

LaunchTables::LaunchTables(size_t job_count) {
  constexpr size_t kUsualBytes = 4096;
  bytes_.reserve(kUsualBytes);
  bytes_.resize(job_count * sizeof(Job));
}

template <typename T>
TableRef<T> LaunchTables::Append(const std::vector<T>& values) {
  if (values.empty()) return {};
  bytes_.resize(DivideUp(bytes_.size(), alignof(Job)) * alignof(Job));
  const auto offset = static_cast<int64_t>(bytes_.size());
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  bytes_.insert(bytes_.end(), first, first + values.size() * sizeof(T));
  return {offset};
}

void LaunchTables::Add(const SampleTask& task, const Tiling& tiling,
                       const GradientTargets& gradients) {
  const SamplePlan& plan = *task.plan;
  const Job job = {
      .settings = plan.settings,
      .tiling = tiling,
      .sources = Append(SourceEntries(task)),
      .placements =
          Append(plan.settings.kind == RegionKind::kPoints ? plan.point_runs : plan.placements),
      .channel_rules = {plan.key.source_type == ElementType::kFloat64
                            ? Append(plan.channel_rules).offset
                            : Append(SinglePrecision(plan.channel_rules)).offset},
      .planned_parameters = Append(plan.parameters),
      .planned_indices = Append(plan.indices),
      .regions = task.regions,
      .indices = task.indices,
      .output = task.output,
      .fault = task.fault,
      .gradients = gradients};
  std::memcpy(bytes_.data() + added_++ * sizeof(Job), &job, sizeof(Job));
}

void LaunchTables::ListTiles(absl::Span<const std::vector<int32_t>> orders) {
  const auto is_ordered = [&](size_t index) { return !orders.empty() && !orders[index].empty(); };
  if (added_ == 1 && !job(0).settings.packed && !is_ordered(0)) {
    tile_count_ = job(0).settings.regions * PartCount(job(0), SlotOf(job(0).settings, {}));
    return;
  }
  std::vector<Tile> tiles;
  std::vector<std::pair<int32_t, int64_t>> parts_by_region;
  for (int32_t index = 0; index < static_cast<int32_t>(added_); ++index) {
    const Job& own = job(index);
    for (int32_t i = 0; i < own.settings.regions; ++i) {
      const int32_t region = is_ordered(index) ? orders[index][i] : i;
      const Slot slot = SlotOf(own.settings, PlacementOf(bytes_.data(), own, region));
      parts_by_region.emplace_back(region, PartCount(own, slot));
    }
    // Regions vary fastest, as in `TileAt`.
    for (int32_t part = 0; !parts_by_region.empty(); ++part) {
      std::erase_if(parts_by_region, [&](const auto& entry) { return entry.second == part; });
      for (const auto& [region, _] : parts_by_region) tiles.push_back({index, region, part});
    }
  }
  tile_count_ = static_cast<int64_t>(tiles.size());
  tiles_ = Append(tiles);
}

}  // namespace gridsnip
