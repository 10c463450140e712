#include <csignal>

#include "gridsnip/client/load/closed_loop.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using load::Scenario;
using ::testing::HasSubstr;

auto IsWrong(const std::string& words) { return FailsWith(absl::StatusCode::kDataLoss, words); }

class Load : public ::testing::Test {
 protected:
  void Start(const std::vector<std::string>& flags = {}) {
    server = ServerProcess::Start(flags).value();
  }

  Outcome RunLoad(std::string_view arguments) {
    return RunProgram(absl::StrCat("gridsnip-load --server ", server->address(), " ", arguments));
  }

  Workspace workspace;
  std::unique_ptr<ServerProcess> server;
};

TEST_F(Load, RunsEveryScenarioForACount) {
  Start();
  const Outcome outcome = RunLoad("--requests 9 --concurrency 3 --warm-up 1 --json out.json");
  ASSERT_EQ(outcome.exit_status, 0) << outcome.err;
  const auto results = nlohmann::json::parse(ReadFile("out.json"));
  ASSERT_EQ(results.size(), 4);
  for (const auto& result : results) {
    EXPECT_THAT(outcome.out, HasSubstr(result["scenario"].get<std::string>()));
    EXPECT_EQ(result["replies"], 9);
    EXPECT_GT(result["p50_ms"], 0);
    EXPECT_GE(result["requests_per_launch"], 1);
    EXPECT_LE(result["requests_per_launch"], 3);
  }
  // Four verified requests, three to warm up and nine timed.
  ASSERT_OK_AND_ASSIGN(const ServerInfo info, Client(server->address()).GetInfo());
  EXPECT_EQ(info.counters.launched_requests, 4 * 16);
}

TEST_F(Load, RunsForADuration) {
  Start();
  ASSERT_EQ(RunLoad("--scenario small --duration 0.1 --json out.json").exit_status, 0);
  EXPECT_GE(nlohmann::json::parse(ReadFile("out.json"))[0]["seconds"], 0.1);
}

TEST_F(Load, FailsWhenTheServerDoes) {
  Start({"--max-regions", "2"});
  const Outcome refused = RunLoad("--scenario faces --requests 1");
  EXPECT_EQ(refused.exit_status, 1);
  EXPECT_THAT(refused.err, HasSubstr("max-regions"));
  EXPECT_EQ(RunLoad("--concurrency 0").exit_status, 2);
  ASSERT_EQ(server->Stop(SIGTERM), 0);
  EXPECT_EQ(RunLoad("--requests 1").exit_status, 1);
}

TEST_F(Load, TheCheckNoticesASlightlyWrongAnswer) {
  Start();
  const Client client(server->address());
  for (const Scenario scenario : {Scenario::kSmall, Scenario::kFaces, Scenario::kPagesJpeg}) {
    ASSERT_OK_AND_ASSIGN(load::Problem problem, load::MakeProblem(scenario, 1));
    ASSERT_OK_AND_ASSIGN(SampleReply reply, client.Sample(problem.request));
    EXPECT_OK(CheckReply(problem, reply));
    problem.patches.back().corner.x += 0.05;
    EXPECT_THAT(CheckReply(problem, reply),
                IsWrong(absl::StrCat("value [", problem.patches.size() - 1)));
    reply.output.bytes.RemoveSuffix(2);
    EXPECT_THAT(CheckReply(problem, reply), IsWrong("bytes"));
  }
}

TEST_F(Load, CountsWrongAndFailedReplies) {
  Start();
  const load::LoadOptions options = {.address = server->address(),
                                     .concurrency = 1,
                                     .warm_up_requests = 0,
                                     .requests = 8,
                                     .duration = absl::InfiniteDuration()};
  ASSERT_OK_AND_ASSIGN(auto exchanges, VerifyScenario(Scenario::kSmall, 1, options));
  exchanges[0].output = exchanges[1].output;
  exchanges[2].request.options.samples = -1;
  ASSERT_OK_AND_ASSIGN(const load::Measurement result, RunClosedLoop(exchanges, options));
  EXPECT_EQ(result.replies, 4);
  EXPECT_EQ(result.wrong, 2);
  EXPECT_EQ(result.failed, 2);
  EXPECT_THAT(result.first_error, HasSubstr("differs"));
}

TEST(Recorder, GivesPercentilesOfTheTimedReplies) {
  load::Recorder recorder;
  recorder.Right(absl::Seconds(9));
  recorder.ForgetLatencies();
  for (int i = 1; i <= 200; ++i) recorder.Right(absl::Milliseconds(i));
  const load::Measurement summary = recorder.Summary(absl::Seconds(4));
  EXPECT_EQ(summary.replies_per_second, 50);
  EXPECT_NEAR(summary.p50_ms, 100, 0.2);
  EXPECT_NEAR(summary.p90_ms, 180, 0.2);
  EXPECT_NEAR(summary.p99_ms, 198, 0.2);
  EXPECT_NEAR(summary.max_ms, 200, 0.2);
}

}  // namespace
}  // namespace gridsnip::testing
