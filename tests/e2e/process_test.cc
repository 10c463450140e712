// The server's flags, limits, standard services and exit.
#include <csignal>
#include <string>
#include <vector>

#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/e2e/tcp_relay.h"

namespace gridsnip::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// A message with one short string field.
std::string StringField(int number, const std::string& text) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(text.size())} + text;
}

class ProcessTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--max-request-bytes=40MB", "--max-reply-bytes=1MB",    "--max-sources=5",
            "--max-regions=10",         "--max-samples=2000000",    "--max-decoded-pixels=2000",
            "--memory-bytes=1GiB",      "--max-multiply-adds=3000", "--resident-bytes=7MB",
            "--resident-seconds=80",    "--shared-bytes=9MB"};
  }
};
GRIDSNIP_ON_EACH_DEVICE(ProcessTest);

TEST_P(ProcessTest, InfoGivesTheDeviceTheLimitsAndTheCounters) {
  ASSERT_OK(client.Sample(BoxesRequest(1)));
  ASSERT_OK_AND_ASSIGN(const ServerInfo info, client.GetInfo());
  EXPECT_THAT(info.device, ::testing::StartsWith(GetParam()));
  EXPECT_THAT(server->Output(), AllOf(HasSubstr(info.version + " is"), HasSubstr(info.device)));
  EXPECT_THAT(info.limits, ::testing::FieldsAre(40'000'000, 1'000'000, 5, 10, 2'000'000, 3000, 2000,
                                                1 << 30, 7'000'000, 80, 9'000'000));
  EXPECT_THAT(info.counters,
              ::testing::FieldsAre(1, 0, 0, 1, 1, 1, ::testing::_, ::testing::Gt(0), 0, 0, 0, 0));
}

TEST_P(ProcessTest, EachLimitNamesItsFlag) {
  EXPECT_THAT(client.Sample(BoxesRequest(1, {4000, 4000})), IsPastLimit("--max-request-bytes"));
  EXPECT_THAT(client.Sample(BoxesRequest(1, {9, 9}, 1, {600, 600})),
              IsPastLimit("--max-reply-bytes"));
  EXPECT_THAT(client.Sample(BoxesRequest(1, {9, 9}, 11)), IsPastLimit("--max-regions"));
  EXPECT_THAT(client.Sample(BoxesRequest(1, {9, 9}, 1000)), IsPastLimit("--max-regions"));
  EXPECT_THAT(client.Sample(JpegRequest(1)), IsPastLimit("--max-decoded-pixels"));
  SampleRequest request = BoxesRequest(1);
  request.options.samples = 100;
  EXPECT_THAT(client.Sample(request), IsPastLimit("--max-samples"));
  request.sources[0].content = Tensor{ElementType::kUint8, {int64_t{1} << 50, 0, 0, 3}};
  EXPECT_THAT(client.Sample(request), IsPastLimit("--max-sources"));
  EXPECT_THAT(CallOnce(server->address(), Serialize(BoxesRequest(1, {4000, 4000}))),
              IsPastLimit("40000000"));
}

TEST_P(ProcessTest, AMessageThatWouldSwellWhenParsedIsRefused) {
  SampleRequest request = BoxesRequest(1);
  request.options.mean.resize(4'000'000);
  EXPECT_THAT(client.Sample(request), IsPastLimit("outside its large payloads"));
}

TEST_P(ProcessTest, OffersHealthAndReflection) {
  const std::string service = "gridsnip.v1.GridsnipService";
  for (const std::string& name : {std::string(), service}) {
    EXPECT_EQ(CallOnce(server->address(), StringField(1, name), {kHealthMethod}).value(), kServing);
  }
  const RawCall::Options reflection{"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"};
  constexpr int kFileContainingSymbol = 4;
  constexpr int kListServices = 7;
  EXPECT_THAT(CallOnce(server->address(), StringField(kListServices, "*"), reflection).value(),
              HasSubstr(service));
  EXPECT_THAT(
      CallOnce(server->address(), StringField(kFileContainingSymbol, service), reflection).value(),
      HasSubstr("encoded_image"));
  EXPECT_THAT(CallOnce(server->address(), "", {"/" + service + "/Unknown"}),
              FailsWith(absl::StatusCode::kUnimplemented, ""));
}

TEST_P(ProcessTest, ASecondServerOnThePortRefusesToStart) {
  EXPECT_THAT(ServerProcess::Start({"--listen", server->address()}),
              AllOf(ExitsSaying("status 1"), ExitsSaying("cannot listen on " + server->address())));
  EXPECT_OK(client.Sample(BoxesRequest(1)));
}

TEST_P(ProcessTest, AnInterruptLetsAcceptedCallsFinish) {
  // Most of its reply is still in the server's socket when the last byte is written.
  const SampleRequest request = BoxesRequest(1, {40, 60}, 1, {570, 570});
  const TcpRelay slow_network(server->address(), absl::Milliseconds(5));
  RawCall call(slow_network.address(), {});
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.requests == 1; }));
  std::future<int> exit_status =
      std::async(std::launch::async, [&] { return server->Stop(SIGINT); });
  while (CallOnce(server->address(), "", {kHealthMethod}).value_or("") == kServing) {
  }
  call.Send(Serialize(request));
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, ParseReply(call.Finish()));
  ExpectMatchesReference(request, reply);
  EXPECT_EQ(exit_status.get(), 0) << server->Output();
  server.reset();
}

TEST(ServerFlagsTest, AStalledCallerLosesItsTurn) {
  ASSERT_OK_AND_ASSIGN(const auto server,
                       ServerProcess::Start({"--unsized-reads=1", "--transfer-seconds=1"}));
  RawCall stalled(server->address(), {});
  ASSERT_TRUE(
      AwaitCounters(Client(server->address()), [](const auto& now) { return now.requests == 1; }));
  EXPECT_OK(CallOnce(server->address(), Serialize(BoxesRequest(1))));
  EXPECT_THAT(stalled.Finish(), FailsWith(absl::StatusCode::kCancelled, ""));
}

TEST(ServerFlagsTest, AutoTakesTheGpuIfThereIsOne) {
  const bool has_gpu = ServerProcess::Start({"--device=cuda"}).ok();
  ASSERT_OK_AND_ASSIGN(const auto server, ServerProcess::Start({"--device=auto"}));
  EXPECT_THAT(server->Output(), HasSubstr(has_gpu ? "with cuda:0" : "with cpu"));
}

TEST(ServerFlagsTest, BadFlagsAreExplained) {
  EXPECT_THAT(ServerProcess::Start({"--device=tpu"}), ExitsSaying("expected auto, cpu, cuda"));
  EXPECT_THAT(ServerProcess::Start({"--device=cuda:99"}), ExitsSaying("no CUDA device"));
  EXPECT_THAT(ServerProcess::Start({"--max-request-bytes=3GB"}), ExitsSaying("not in range"));
}

}  // namespace
}  // namespace gridsnip::testing
