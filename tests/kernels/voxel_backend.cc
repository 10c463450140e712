#include "gridsnip/tests/kernels/voxel_backend.h"

#include <algorithm>

#include "gridsnip/kernels/cpu/rulebook.h"
#include "gridsnip/kernels/cpu/sparse_conv.h"
#ifdef GRIDSNIP_HAS_CUDA
#include "gridsnip/kernels/cuda/rulebook.h"
#include "gridsnip/kernels/cuda/sparse_conv.h"
#endif

namespace gridsnip::testing {
namespace {

std::vector<int32_t> Indices(const std::string& bytes) {
  std::vector<int32_t> indices(bytes.size() / sizeof(int32_t));
  std::ranges::copy(bytes, reinterpret_cast<char*>(indices.data()));
  return indices;
}

int64_t VoxelBytes(const RulebookPlan& plan, int64_t voxels) {
  return voxels * (plan.window.dimensions + 1) * int64_t{sizeof(int32_t)};
}

}  // namespace

void VoxelBackendTest::FindOutputs(RulebookTask& task) {
  const RulebookPlan& plan = *task.plan;
  if (plan.submanifold) {
    task.outputs = task.inputs;
    task.output_count = plan.inputs;
    return;
  }
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) {
    const auto scratch = [&](int64_t bytes) -> void* { return Upload(std::string(bytes, 0x55)); };
    const auto result = [&](int64_t bytes) -> void* {
      int32_t* outputs = GuardedIndices(bytes);
      task.outputs = outputs;
      return outputs;
    };
    const auto count = cuda::OutputVoxels(plan, task.inputs, scratch, result, nullptr);
    Await(count.status());
    task.output_count = count.value();
    return;
  }
#endif
  const std::vector<int32_t> outputs = cpu::OutputVoxels(plan, task.inputs).value();
  task.outputs = UploadAll(outputs);
  task.output_count = std::ssize(outputs) / (plan.window.dimensions + 1);
}

std::vector<BuiltRulebook> VoxelBackendTest::BuildTogether(const std::vector<VoxelCall>& calls) {
  const auto release = ReleaseNewMemory();
  std::vector<BuiltRulebook> results(calls.size());
  std::vector<RulebookPlan> plans(calls.size());
  std::vector<RulebookTask> tasks;
  for (size_t i = 0; i < calls.size(); ++i) {
    const VoxelCall& call = calls[i];
    plans[i] = PlanRulebook({call.count(), call.dimensions + 1}, call.options).value();
    if (!OnCuda()) results[i].status = CheckVoxels(plans[i], call.coordinates.data());
    if (!results[i].status.ok()) continue;
    RulebookTask task = {.plan = &plans[i],
                         .inputs = UploadAll(call.coordinates),
                         .workspace = Guarded(plans[i].workspace_bytes()),
                         .fault = NewFault()};
    FindOutputs(task);
    task.neighbours = GuardedIndices(plans[i].NeighboursBytes(task.output_count));
    tasks.push_back(task);
  }
  if (!OnCuda()) cpu::FindNeighbours(tasks);
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) Await(cuda::FindNeighbours(tasks, Uploader(), nullptr));
#endif
  for (const RulebookTask& task : tasks) {
    const RulebookPlan& plan = *task.plan;
    const size_t i = task.plan - plans.data();
    DownloadGuarded(task.workspace, plan.workspace_bytes());
    results[i] = {
        Reported(task.fault),
        plan.submanifold
            ? calls[i].coordinates
            : Indices(DownloadGuarded(task.outputs, VoxelBytes(plan, task.output_count))),
        Indices(DownloadGuarded(task.neighbours, plan.NeighboursBytes(task.output_count)))};
  }
  return results;
}

absl::Status VoxelBackendTest::FindNeighbours(const SparseCall& call, SparseConvTask& task) {
  const SparseConvPlan& plan = *task.plan;
  const GivenRulebook given = {UploadAll(call.rulebook), UploadAll(call.counts)};
  if (!plan.NeedsListing()) {
    task.neighbours = given.pairs_or_neighbours;
    return OnCuda() ? absl::OkStatus() : CheckNeighbours(plan, task.neighbours);
  }
  int32_t* listed = GuardedIndices(plan.neighbours_bytes);
  task.neighbours = listed;
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) {
    Await(cuda::ListNeighbours(plan, given, listed, task.fault, nullptr));
    DownloadGuarded(listed, plan.neighbours_bytes);
    return absl::OkStatus();
  }
#endif
  return ListNeighbours(plan, given, listed);
}

std::vector<SparseResult> VoxelBackendTest::ConvolveTogether(const std::vector<SparseCall>& calls) {
  const auto release = ReleaseNewMemory();
  std::vector<SparseResult> results(calls.size());
  std::vector<SparseConvPlan> plans(calls.size());
  std::vector<SparseConvTask> tasks;
  for (size_t i = 0; i < calls.size(); ++i) {
    const SparseCall& call = calls[i];
    const SparseConvPlan& plan = plans[i] = PlanSparseConv(call.spec).value();
    const int skew = call.skew * ElementSize(plan.type);
    const auto upload = [&](const auto& values) { return Upload(Encode(plan.type, values), skew); };
    const auto twin = std::ranges::find_if(tasks, [&](const SparseConvTask& other) {
      return calls[other.plan - plans.data()].filters == call.filters;
    });
    SparseConvTask task = {.plan = &plan,
                           .features = upload(call.features),
                           .filters = twin == tasks.end() ? upload(call.filters) : twin->filters,
                           .bias = call.spec.bias_shape ? upload(call.bias) : nullptr,
                           .output = Guarded(plan.output_bytes, skew),
                           .workspace = OnCuda() ? nullptr : Poisoned(plan.cpu_workspace_bytes),
                           .fault = NewFault()};
    results[i].status = FindNeighbours(call, task);
    if (results[i].status.ok()) tasks.push_back(task);
  }
  if (!OnCuda()) cpu::SparseConv(tasks);
#ifdef GRIDSNIP_HAS_CUDA
  if (OnCuda()) Await(cuda::SparseConv(tasks, Uploader(), nullptr));
#endif
  for (const SparseConvTask& task : tasks) {
    const std::string bytes = DownloadGuarded(task.output, task.plan->output_bytes);
    results[task.plan - plans.data()] = {Reported(task.fault), task.plan->output_shape, bytes,
                                         Decode(task.plan->type, bytes)};
  }
  return results;
}

}  // namespace gridsnip::testing
