// The metrics, the HTTP health check and the log.
#include <csignal>
#include <cstdlib>
#include <future>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/http.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"

namespace gridsnip::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

class MetricsTest : public ServerFixture {
 protected:
  std::vector<std::string> Flags() const override {
    return {"--metrics-listen=127.0.0.1:0", "--memory-bytes=64MB"};
  }

  [[nodiscard]] int Port() const { return MetricsPort(server->Output()); }
  [[nodiscard]] std::string Metrics() const { return Get(Port(), "/metrics").body; }
};
GRIDSNIP_ON_EACH_DEVICE(MetricsTest);

std::string Requests(std::string_view method, std::string_view status) {
  return absl::StrFormat(R"(gridsnip_requests_total{method="%s",status="%s"})", method, status);
}

TEST_P(MetricsTest, RequestsAreCountedByMethodAndStatus) {
  SampleRequest wrong = BoxesRequest(1);
  wrong.kind = RegionKind::kQuads;
  for (int i = 0; i < 3; ++i) ASSERT_OK(client.Sample(BoxesRequest(i)));
  ASSERT_OK(client.Streaming().Sample(BoxesRequest(1)));
  for (int i = 0; i < 2; ++i) ASSERT_THAT(client.Sample(wrong), IsInvalid(""));
  ASSERT_OK_AND_ASSIGN(const Tensor kept, client.Upload(RandomPixels({1000}, 1)));
  const RawCall hog(server->address(), {.declared_bytes = "40000000"});
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.bytes_in_use > 40e6; }));
  ASSERT_FALSE(RawCall(server->address(), {.declared_bytes = "9"}).Finish().ok());

  const std::string page = Metrics();
  EXPECT_EQ(ValueOf(page, Requests("Sample", "OK")), 3);
  EXPECT_EQ(ValueOf(page, Requests("Sample", "INVALID_ARGUMENT")), 2);
  EXPECT_EQ(ValueOf(page, Requests("Sample", "UNAVAILABLE")), 1);
  EXPECT_EQ(ValueOf(page, Requests("SampleStream", "OK")), 1);
  EXPECT_EQ(ValueOf(page, Requests("Copy", "OK")), 1);
  EXPECT_EQ(ValueOf(page, Requests("SparseConv", "OK")), 0);
  EXPECT_EQ(ValueOf(page, "gridsnip_resident_tensors"), 1);
  EXPECT_EQ(ValueOf(page, R"(gridsnip_budget_bytes{budget="memory"})"), 64e6);
  EXPECT_GT(ValueOf(page, R"(gridsnip_budget_used_bytes{budget="memory"})"), 40e6);
  EXPECT_GE(ValueOf(page, R"(gridsnip_budget_used_bytes{budget="resident"})"), 1000);
  EXPECT_TRUE(server->AwaitOutput("refused 1 more requests"));
}

TEST_P(MetricsTest, HistogramsAddUpToWhatTheRepliesSay) {
  constexpr int kCalls = 200;
  std::vector<std::future<absl::StatusOr<SampleReply>>> replies(kCalls);
  for (auto& reply : replies) reply = client.SampleAsync(BoxesRequest(1, {40, 60}, 3, {99, 99}));
  std::map<std::string, std::vector<absl::Duration>> times;
  double launches = 0;
  double launches_of_one_or_two = 0;
  for (auto& pending : replies) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, pending.get());
    const CallStats& stats = reply.stats;
    times["receive"].push_back(stats.receive);
    times["prepare"].push_back(stats.prepare);
    times["queue"].push_back(stats.queue);
    times["run"].push_back(stats.run);
    launches += 1.0 / stats.batch_size;
    if (stats.batch_size <= 2) launches_of_one_or_two += 1.0 / stats.batch_size;
  }
  const std::string page = Metrics();
  for (const auto& [stage, list] : times) {
    const auto value = [&](std::string_view suffix, std::string_view more = "") {
      return ValueOf(
          page, absl::StrFormat(R"(gridsnip_stage_seconds_%s{stage="%s"%s})", suffix, stage, more));
    };
    absl::Duration sum;
    int brief = 0;
    for (const absl::Duration time : list) {
      sum += time;
      brief += time <= absl::Milliseconds(1) ? 1 : 0;
    }
    EXPECT_EQ(value("count"), kCalls) << stage;
    EXPECT_NEAR(value("sum"), absl::ToDoubleSeconds(sum), 1e-6) << stage;
    EXPECT_EQ(value("bucket", R"(,le="0.001")"), brief) << stage;
  }
  EXPECT_EQ(ValueOf(page, "gridsnip_batch_size_sum"), kCalls);
  EXPECT_NEAR(ValueOf(page, "gridsnip_launches_total"), launches, 1e-6);
  EXPECT_NEAR(ValueOf(page, R"(gridsnip_batch_size_bucket{le="+Inf"})"), launches, 1e-6);
  EXPECT_NEAR(ValueOf(page, R"(gridsnip_batch_size_bucket{le="2"})"), launches_of_one_or_two, 1e-6);
}

TEST_P(MetricsTest, PromtoolAcceptsThePage) {
  // NOLINTBEGIN(bugprone-command-processor)
  if (std::system("command -v promtool >/dev/null") != 0) GTEST_SKIP() << "promtool is not on PATH";
  ASSERT_OK(client.Sample(BoxesRequest(1)));
  const Workspace workspace;
  WriteFile("page", Metrics());
  EXPECT_EQ(std::system("test -s page && promtool check metrics <page"), 0);
  // NOLINTEND(bugprone-command-processor)
}

TEST_P(MetricsTest, ACallersTextReachesNeitherThePageNorTheLog) {
  const std::string text = R"(intruder"} 1)";
  EXPECT_FALSE(CallOnce(server->address(), "", {"/intruder/\"%s"}).ok());
  EXPECT_THAT(CallOnce(server->address(), "", {.declared_bytes = text}),
              IsInvalid(R"(intruder\"} 1)"));
  EXPECT_FALSE(CallOnce(server->address(), "\nintruder\x1b[2J").ok());
  SampleRequest request = JpegRequest(1);
  request.sources[0].content = EncodedImage{absl::Cord("\nintruder\x1b[2J")};
  EXPECT_THAT(client.Sample(request), IsInvalid(""));
  const Page missing = Get(Port(), "/<script>intruder");
  EXPECT_EQ(missing.status, 404);
  EXPECT_THAT(missing.body + Metrics() + server->Output(), Not(HasSubstr("intruder")));
}

TEST_P(MetricsTest, HealthIsRedWhileAcceptedCallsFinish) {
  const int port = Port();
  EXPECT_EQ(Get(port, "/healthz").status, 200);
  const SampleRequest request = BoxesRequest(1);
  RawCall call(server->address(), {});
  ASSERT_TRUE(AwaitCounters(client, [](const auto& now) { return now.requests == 1; }));
  std::future<int> exit_status = std::async([&] { return server->Stop(SIGTERM); });
  while (Get(port, "/healthz").status == 200) {
  }
  EXPECT_EQ(Get(port, "/healthz").status, 503);
  EXPECT_EQ(ValueOf(Metrics(), "gridsnip_serving"), 0);
  call.Send(Serialize(request));
  ASSERT_OK_AND_ASSIGN(const SampleReply reply, ParseReply(call.Finish()));
  ExpectMatchesReference(request, reply);
  EXPECT_EQ(exit_status.get(), 0);
  server.reset();
}

TEST(OperatingFlagsTest, ACallThatNeverEndsDoesNotKeepTheServerFromStopping) {
  ASSERT_OK_AND_ASSIGN(const auto server, ServerProcess::Start({"--drain-seconds=1"}));
  RawCall stalled(server->address(), {});
  ASSERT_TRUE(
      AwaitCounters(Client(server->address()), [](const auto& now) { return now.requests == 1; }));
  EXPECT_EQ(server->Stop(SIGTERM), 0);
  EXPECT_THAT(server->Output(), HasSubstr("cancelled the calls"));
  EXPECT_THAT(stalled.Finish(), FailsWith(absl::StatusCode::kUnavailable, ""));
}

TEST(OperatingFlagsTest, AMetricsAddressThatCannotBeUsedIsAnError) {
  const auto start = [](const std::string& address) {
    return ServerProcess::Start({"--metrics-listen", address});
  };
  ASSERT_OK_AND_ASSIGN(const auto first, start("127.0.0.1:0"));
  EXPECT_THAT(start(absl::StrCat("127.0.0.1:", MetricsPort(first->Output()))).status().message(),
              HasSubstr("it is in use"));
  EXPECT_THAT(start("9090").status().message(), HasSubstr("expected HOST:PORT"));
}

}  // namespace
}  // namespace gridsnip::testing
