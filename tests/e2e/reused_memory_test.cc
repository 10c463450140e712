// No result may depend on what another caller left in the server's buffers.
#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gridsnip/tests/e2e/local_fixture.h"

namespace gridsnip::testing {
namespace {

constexpr int64_t kDirtyBytes = 2 << 20;

// Makes a call and gives its large tensors.
using Results = absl::StatusOr<std::vector<Tensor>>;
using Work = std::function<Results(const Client&, const ResultPlace&)>;

Work Sampling(SampleRequest request) {
  return [request = std::move(request)](const Client& client,
                                        const ResultPlace& place) mutable -> Results {
    request.result = place;
    GRIDSNIP_ASSIGN_OR_RETURN(const SampleReply reply, client.Sample(request));
    return std::vector{reply.output};
  };
}

// The source's gradient ends short of where that of the points starts. Some points are outside.
Results Backward(const Client& client, const ResultPlace& place) {
  GRIDSNIP_ASSIGN_OR_RETURN(
      const SampleBackwardReply reply,
      client.SampleBackward(
          {.forward = {.sources = {{RandomValues({5, 7, 3}, 1, 0, 1), Layout::kChannelsLast}},
                       .kind = RegionKind::kPoints,
                       .regions = RandomValues({9, 2}, 2, -2, 2)},
           .output_gradient = RandomValues({9, 3}, 3, 0, 1),
           .options = {.regions = true, .repeatable = true},
           .result = place}));
  return std::vector{reply.source_gradients[0], *reply.region_gradient};
}

Results Ragged(const Client& client, const ResultPlace& place) {
  GRIDSNIP_ASSIGN_OR_RETURN(
      const RaggedToDenseReply reply,
      client.RaggedToDense({.values = RandomPixels({6, 3}, 1),
                            .row_splits = Tensor::Of<int32_t>({4}, {0, 1, 1, 6}),
                            .columns = 7,
                            .result = place}));
  return std::vector{reply.output};
}

VoxelSet Voxels() {
  return {Tensor::Of<int32_t>({3, 3}, {0, 0, 0, 0, 1, 1, 0, 6, 4}),
          {.kernel_size = {3}, .spatial_shape = {9, 9}}};
}

Results Rulebook(const Client& client, const ResultPlace& place) {
  GRIDSNIP_ASSIGN_OR_RETURN(const BuildRulebookReply reply,
                            client.BuildRulebook({Voxels(), place}));
  return std::vector{reply.neighbours, reply.output_voxels.coordinates};
}

// The last outputs have no input.
Results Convolution(const Client& client, const ResultPlace& place) {
  GRIDSNIP_ASSIGN_OR_RETURN(const SparseConvReply reply,
                            client.SparseConv({.features = RandomValues({2, 3}, 1, 0, 1),
                                               .filters = RandomValues({1, 1, 3, 5}, 2, 0, 1),
                                               .rulebook = NeighbourTable{Tensor::Of<int32_t>(
                                                   {1, 5}, {1, 0, -1, -1, -1})},
                                               .result = place}));
  return std::vector{reply.output};
}

std::map<std::string, Work> EveryKindOfWork() {
  std::map<std::string, Work> all = {{"backward", Backward},
                                     {"ragged", Ragged},
                                     {"rulebook", Rulebook},
                                     {"convolution", Convolution},
                                     {"JPEG", Sampling(JpegRequest(1))}};
  for (const auto& [name, change] : EveryOption()) {
    SampleRequest request = QuadsRequest();
    change(request);
    all["sample " + name] = Sampling(request);
  }
  return all;
}

class ReusedMemoryTest : public LocalFixture {
 protected:
  // Fills the start of each pool, which is where the next buffers are cut.
  void LeaveBehind(uint8_t byte) {
    const auto secret = Tensor::Of({kDirtyBytes}, std::vector(kDirtyBytes, byte));
    ASSERT_OK(client.Copy({secret}));
    ASSERT_OK(client.Upload(secret));
    ASSERT_TRUE(AwaitCounters(client, [](const ServerCounters& now) {
      return now.bytes_in_use == 0 && now.resident_bytes_in_use == 0;
    }));
  }

  // All that the caller can see of a call, by each way that a result can take.
  std::string Seen(const Work& work, uint8_t left_behind, const SharedBuffer& buffer) {
    std::fill_n(buffer.data(), buffer.size(), std::byte{0});
    std::string seen;
    for (const ResultPlace& place :
         {ResultPlace(), ResultPlace::Resident(), buffer.Result(0, buffer.size())}) {
      LeaveBehind(left_behind);
      const Results results = work(client, place);
      EXPECT_OK(results);
      for (const Tensor& tensor : results.value_or(std::vector<Tensor>())) {
        seen += std::string(client.Fetch(tensor).value().bytes);
      }
    }
    return seen.append(reinterpret_cast<const char*>(buffer.data()), buffer.size());
  }
};
GRIDSNIP_ON_EACH_DEVICE(ReusedMemoryTest);

TEST_P(ReusedMemoryTest, NoResultOrPaddingShowsWhatAnotherCallerLeft) {
  ASSERT_OK_AND_ASSIGN(const SharedBuffer buffer, client.CreateSharedBuffer(kDirtyBytes));
  for (const auto& [name, work] : EveryKindOfWork()) {
    EXPECT_TRUE(Seen(work, 0xA5, buffer) == Seen(work, 0x3C, buffer)) << name;
  }
}

}  // namespace
}  // namespace gridsnip::testing
