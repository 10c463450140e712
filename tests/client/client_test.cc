// What the library adds to a call: layouts, borrowed memory and callbacks.
#include "gridsnip/client/client.h"

#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gridsnip/client/borrow.h"
#include "gridsnip/client/layout.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {
namespace {

using ::testing::ElementsAre;

absl::StatusOr<std::vector<Layout>> LayoutsOf(const std::vector<Shape>& shapes) {
  std::vector<Source> sources;
  sources.reserve(shapes.size());
  for (const Shape& shape : shapes) sources.push_back({Tensor{.shape = shape}});
  GRIDSNIP_RETURN_IF_ERROR(InferLayouts(sources));
  std::vector<Layout> layouts;
  layouts.reserve(sources.size());
  for (const Source& source : sources) layouts.push_back(source.layout.value());
  return layouts;
}

TEST(ClientLayout, IsInferredOnlyWhereTheShapeLeavesNoDoubt) {
  using enum Layout;
  EXPECT_THAT(LayoutsOf({{9, 9, 4}, {1, 9, 9, 3}, {3, 9, 9}, {9, 1, 9, 9}}).value(),
              ElementsAre(kChannelsLast, kChannelsLast, kChannelsFirst, kChannelsFirst));
  EXPECT_THAT(LayoutsOf({{9, 9}, {1, 9, 9}}).value(), ElementsAre(kChannelsFirst, kChannelsFirst));
  EXPECT_THAT(LayoutsOf({{9, 9}, {3, 9, 3}}), IsInvalid("sources[1] has shape [3,9,3]"));
  EXPECT_THAT(LayoutsOf({{1, 64, 32, 32}}), IsInvalid("give its layout"));
}

class ClientTest : public ::testing::Test {
 protected:
  std::unique_ptr<ServerProcess> server = ServerProcess::Start().value();
  const SampleRequest request = BoxesRequest(1, {300, 300});
  const Tensor& pixels = std::get<Tensor>(request.sources[0].content);

  [[nodiscard]] SampleRequest WithBytes(absl::Cord bytes) const {
    SampleRequest other = request;
    std::get<Tensor>(other.sources[0].content).bytes = std::move(bytes);
    return other;
  }
};

TEST_F(ClientTest, ACallbackOutlivesItsClientAndItsRequestsOwner) {
  auto owner = std::make_shared<std::string>(pixels.bytes);
  const std::string_view memory = *owner;
  std::promise<absl::StatusOr<SampleReply>> result;
  std::future<absl::StatusOr<SampleReply>> pending = result.get_future();
  Client(server->address())
      .SampleAsync(WithBytes(ShareBytes(memory.data(), memory.size(), std::move(owner))), {},
                   [result = std::move(result)](absl::StatusOr<SampleReply> reply) mutable {
                     result.set_value(std::move(reply));
                   });
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, pending.get());
  ExpectMatchesReference(request, reply);
}

TEST_F(ClientTest, LentMemoryIsTheCallersAgainWhenTheLoanEnds) {
  const Client client(server->address());
  std::string memory(pixels.bytes);
  std::future<absl::StatusOr<SampleReply>> pending;
  {
    const Loan loan(memory.data(), memory.size());
    EXPECT_EQ(loan.bytes().TryFlat()->data(), static_cast<const void*>(memory.data()));
    pending = client.SampleAsync(WithBytes(loan.bytes()));
  }
  memory.assign(memory.size(), 0);
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, pending.get());
  ExpectMatchesReference(request, reply);
}

TEST_F(ClientTest, ARequestThatCannotBeSentFailsThroughItsCallback) {
  const Client client(server->address());
  const SampleRequest doubtful{.sources = {{RandomPixels({3, 3, 3}, 1)}}};
  std::vector<absl::Status> statuses;
  const auto note = [&](const auto& reply) { statuses.push_back(reply.status()); };
  client.SampleAsync(doubtful, {}, note);
  client.SampleBackwardAsync({doubtful}, {}, note);
  EXPECT_THAT(statuses, ElementsAre(IsInvalid("give its layout"), IsInvalid("give its layout")));
  EXPECT_EQ(client.GetInfo().value().counters.requests, 0);
}

}  // namespace
}  // namespace gridsnip::testing
