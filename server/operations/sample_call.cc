#include "gridsnip/server/operations/sample_call.h"

#include <string_view>
#include <utility>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/kernels/geometry.h"
#include "gridsnip/server/operations/kernel_limits.h"
#include "gridsnip/server/operations/sources.h"

namespace gridsnip::server {
namespace {

// A private copy, for `view` to refer to.
absl::Status ReadList(std::string_view what, const std::optional<Tensor>& tensor,
                      std::vector<int64_t>& values,
                      std::optional<absl::Span<const int64_t>>& view) {
  if (!tensor) return absl::OkStatus();
  if (tensor->shape.size() != 1) {
    return Invalid(what, " has shape ", ShapeText(tensor->shape), "; expected one dimension");
  }
  values = tensor->Values<int64_t>();
  view = values;
  return absl::OkStatus();
}

// Empty when there are too many to be valid, which the plan then explains.
std::vector<double> ReadParameters(const Tensor& regions, const ServerLimits& limits) {
  const int64_t values = regions.bytes.size() / ElementSize(regions.type);
  if (values / kMaxRegionValues > limits.max_regions) return {};
  return regions.Values<double>();
}

std::vector<int64_t> RegionsPerSource(const SampleSpec& spec) {
  if (spec.counts) return {spec.counts->begin(), spec.counts->end()};
  std::vector<int64_t> counts(spec.sources.size());
  if (spec.indices) {
    for (const int64_t index : *spec.indices) ++counts[index];
  } else if (!counts.empty()) {
    counts[0] = spec.regions_shape[0];
  }
  return counts;
}

}  // namespace

absl::StatusOr<SampleCall> SampleCall::Plan(SampleRequest request, const ServerLimits& limits,
                                            bool reads_pixels, Staging& staging) {
  SampleCall call;
  SampleSpec spec{.kind = request.kind,
                  .regions_shape = request.regions.shape,
                  .options = std::move(request.options)};
  GRIDSNIP_ASSIGN_OR_RETURN(call.images,
                            ListImages(request, limits, spec, reads_pixels ? &staging : nullptr));
  std::vector<int64_t> counts;
  std::vector<int64_t> indices;
  std::vector<double> parameters;
  GRIDSNIP_RETURN_IF_ERROR(ReadList("counts", request.counts, counts, spec.counts));
  GRIDSNIP_RETURN_IF_ERROR(ReadList("indices", request.indices, indices, spec.indices));
  if (ListsCoordinates(spec.kind)) {
    call.coordinates = staging.AddAs(CoordinateType(spec.source_type), std::move(request.regions));
  } else {
    parameters = ReadParameters(request.regions, limits);
    spec.parameters = parameters;
  }
  GRIDSNIP_ASSIGN_OR_RETURN(call.plan, PlanSample(spec, KernelLimits(limits)));
  call.regions_per_source = RegionsPerSource(spec);
  return call;
}

SampleTask SampleCall::Task(const JobMemory& memory, void* output) const {
  SampleTask task{.plan = &plan, .output = output};
  task.sources.resize(plan.sources.size());
  for (size_t i = 0; i < images.size(); ++i) {
    task.sources[i].pixels = memory.At(images[i]);
  }
  if (coordinates) task.regions = memory.At(*coordinates);
  return task;
}

int64_t SampleCall::BookkeepingBytes() const {
  constexpr int64_t kPerRecord = 256;
  return kPerRecord * (plan.settings.regions + std::ssize(plan.sources)) +
         2 * std::ssize(plan.channel_rules) * int64_t{sizeof(ChannelRule<double>)};
}

}  // namespace gridsnip::server
