#include <csignal>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "gridsnip/client/client.h"
#include "gridsnip/client/load/pictures.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/client/load/relay.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"
#include "gridsnip/tests/support/test_data.h"
#include "nlohmann/json.hpp"

namespace gridsnip::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

// Each scenario's requests are first sent alone.
constexpr int kRehearsed = 4;
constexpr char kInlineSmall[] = "--scenario small --inputs inline --clients 1 ";

class Load : public ::testing::Test {
 protected:
  void SetUp() override { Start({"--shared-memory-socket", "shared.sock"}); }

  void Start(const std::vector<std::string>& flags) {
    server = ServerProcess::Start(flags).value();
    address = server->address();
  }

  void Tamper(Relay::Tamper tamper) {
    relay = std::make_unique<Relay>(server->address(), std::move(tamper));
    address = relay->address();
  }

  Outcome RunLoad(const std::string& arguments) {
    const char* warm_up = arguments.find("--warm-up") == std::string::npos ? "--warm-up 0 " : "";
    return RunProgram(
        absl::StrCat("gridsnip-load --json out.json --server ", address, " ", warm_up, arguments));
  }

  static json Results() { return json::parse(ReadFile("out.json")); }

  json Runs(const std::string& arguments) {
    const Outcome outcome = RunLoad(arguments);
    EXPECT_EQ(outcome.exit_status, 0) << arguments << "\n" << outcome.err;
    return Results()["runs"];
  }

  void ExpectFailure(const std::string& arguments, int exit_status, const std::string& words) {
    const Outcome outcome = RunLoad(arguments);
    EXPECT_EQ(outcome.exit_status, exit_status) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }

  Workspace workspace;
  std::unique_ptr<ServerProcess> server;
  std::unique_ptr<Relay> relay;
  std::string address;
};

void FlipBits(v1::SampleResponse& response, char bits) {
  std::string bytes(response.output().data());
  bytes.back() ^= bits;
  response.mutable_output()->set_data(bytes);
}

TEST_F(Load, SampleScenariosHaveTheirShapes) {
  const json runs = Runs("--requests 5 --clients 2");
  ASSERT_EQ(runs.size(), 4);
  const int reply_bytes[] = {3 * 16 * 16, 8 * 3 * 112 * 112 * 2, 100 * 3 * 48 * 320,
                             100 * 3 * 48 * 320};
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(runs[i]["replies"], 5);
    EXPECT_EQ(runs[i]["inputs"], i < 2 ? "resident" : "inline");
    EXPECT_NEAR(runs[i]["reply_bytes"], reply_bytes[i] + 250, 250);
    EXPECT_GT(runs[i]["run_seconds"], 0);
    EXPECT_NEAR(runs[i]["mean_batch_size"], 1.5, 0.5);
    EXPECT_NEAR(runs[i]["launches_per_request"], 0.8, 0.21);
  }
  EXPECT_LT(runs[1]["request_bytes"], 1000);
  EXPECT_NEAR(runs[2]["request_bytes"], 1754 * 1240 * 3 + 100 * 8 * 4, 200);
}

TEST_F(Load, EveryOperationTakesEveryPlace) {
  for (const char* inputs : {"inline", "resident", "shared"}) {
    for (const char* outputs : {"inline", "resident", "shared"}) {
      for (const char* traffic :
           {"small,backward,ragged,rulebook,sparse", "small --transport stream"}) {
        const json runs = Runs(absl::StrFormat(
            "--inputs %s --outputs %s --scenario %s --regions 20 --requests 12 --clients 2 "
            "--depth 2 --verify-every 1",
            inputs, outputs, traffic));
        ASSERT_FALSE(runs.empty());
        for (const json& run : runs) {
          SCOPED_TRACE(run.dump());
          const bool resident = run["outputs"] == "resident";
          EXPECT_EQ(run["replies"], 12);
          EXPECT_EQ(run["verified"], resident ? 2 : 12);
          EXPECT_EQ(run["differing"], 0);
          EXPECT_EQ(run["reply_bytes"] > 1000, outputs == std::string("inline"));
        }
      }
    }
  }
}

TEST_F(Load, SweepsClientsAndRatesAfterAWarmUp) {
  const json runs = Runs(
      "--scenario small --inputs inline --clients 1,3 --rate 2000,4000 "
      "--requests 10 --warm-up 60 --plot out.svg");
  ASSERT_EQ(runs.size(), 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(runs[i]["clients"], i < 2 ? 1 : 3);
    EXPECT_EQ(runs[i]["rate"], i % 2 == 0 ? 2000 : 4000);
    EXPECT_EQ(runs[i]["replies"], 10);
  }
  EXPECT_EQ(Client(address).GetInfo()->counters.launched_requests, kRehearsed + 4 * (10 + 10));
  EXPECT_THAT(ReadFile("out.svg"), HasSubstr("open loop, 3 clients"));
}

TEST_F(Load, AStallDelaysAllTheCallsThatWereDue) {
  Tamper([](int number, v1::SampleResponse&) {
    if (number == kRehearsed) absl::SleepFor(absl::Milliseconds(700));
    return grpc::Status::OK;
  });
  const Outcome outcome =
      RunLoad(absl::StrCat(kInlineSmall, "--rate 1000 --depth 1 --requests 30 --progress"));
  EXPECT_THAT(outcome.err, HasSubstr("measuring: "));
  // Timed from their actual sends, all but one would be quick.
  EXPECT_GT(Results()["runs"][0]["p50_seconds"], 0.6);
}

TEST_F(Load, CallsThatCouldNotBeSentCountInThePercentiles) {
  Tamper([](int number, v1::SampleResponse&) {
    if (number == kRehearsed) absl::SleepFor(absl::Milliseconds(1200));
    return grpc::Status::OK;
  });
  const json run = Runs(absl::StrCat(kInlineSmall, "--rate 1000 --depth 1 --seconds 0.1"))[0];
  EXPECT_EQ(run["replies"], 1);
  EXPECT_EQ(run["requests_per_second"], 0) << "that reply came after the run";
  EXPECT_NEAR(run["unsent"], 100, 35);
  EXPECT_NEAR(run["p50_seconds"], 1.05, 0.05);
}

TEST_F(Load, SearchFindsNoRateUnderAnImpossibleLimit) {
  const json runs = Runs("--scenario small --clients 1 --seconds 0.05 --p99-limit 1us");
  ASSERT_EQ(runs.size(), 8);
  EXPECT_EQ(runs[1]["rate"], runs[0]["requests_per_second"]);
  EXPECT_EQ(Results()["searches"][0]["highest_rate"], 0);
}

TEST_F(Load, StopsAtAWrongReply) {
  for (const int first_wrong : {0, kRehearsed + 3}) {
    Tamper([=](int number, v1::SampleResponse& response) {
      if (number == first_wrong) FlipBits(response, 4);
      return grpc::Status::OK;
    });
    ExpectFailure("--scenario small --inputs inline --clients 1,2 --requests 9 --verify-every 1", 1,
                  "value [0,2,15,15]");
  }
  const json runs = Results()["runs"];
  ASSERT_EQ(runs.size(), 1);
  EXPECT_EQ(runs[0]["replies"], 8);
  EXPECT_EQ(runs[0]["wrong"], 1);
  EXPECT_EQ(runs[0]["errors"], 1);
}

TEST_F(Load, OverloadIsAResultAndOtherFailuresAreNot) {
  for (const grpc::StatusCode code : {grpc::DEADLINE_EXCEEDED, grpc::INVALID_ARGUMENT}) {
    Tamper([=](int number, v1::SampleResponse&) {
      return number >= kRehearsed && number % 3 == 0 ? grpc::Status(code, "no") : grpc::Status::OK;
    });
    EXPECT_EQ(RunLoad(absl::StrCat(kInlineSmall, "--requests 9")).exit_status,
              code == grpc::INVALID_ARGUMENT);
    const json run = Results()["runs"][0];
    EXPECT_EQ(run["errors"], 3);
    EXPECT_DOUBLE_EQ(run["requests_per_second"], 6 / run["seconds"].get<double>());
  }
}

TEST_F(Load, CutsFromTheUsersImages) {
  std::filesystem::create_directory("scans");
  load::Random random(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  WriteFile("scans/a.JPG", std::string(load::DrawPicture({8, 90}, true, random)->file));
  WriteFile("scans/b.jpeg", std::string(load::DrawPicture({200, 30}, true, random)->file));
  WriteFile("scans/notes.txt", "not an image");
  const json runs =
      Runs("--scenario pages,pages-jpeg,faces --images scans --regions 3 --requests 4");
  ASSERT_EQ(runs.size(), 3);
  EXPECT_NEAR(runs[0]["request_bytes"], (8 * 90 + 200 * 30) * 3 / 2.0 + 3 * 8 * 4, 100);
  ExpectFailure("--images scans/notes.txt", 1, "scans/notes.txt: ");
  ExpectFailure("--images absent.png", 1, "cannot read absent.png");
  ExpectFailure("--images .", 1, "has no .jpg");
}

TEST_F(Load, NamesWhatIsWrongWithTheFlagsOrTheServer) {
  ExpectFailure("--clients 1,0", 2, "--clients");
  ExpectFailure("--rate nan", 2, "--rate");
  ExpectFailure("--seconds 0", 2, "--seconds");
  ExpectFailure("--inputs disk", 2, "inline, resident, shared");
  ExpectFailure("--scenario ragged --transport stream", 2, "ragged");
  ExpectFailure("--rate 5 --p99-limit 1", 2, "--p99-limit");
  ExpectFailure("--plot absent/out.svg", 1, "cannot write absent/out.svg");
  Start({"--max-regions", "2"});
  ExpectFailure("--scenario small --regions 3", 1, "max-regions");
  ExpectFailure("--scenario small --outputs shared", 1, "--shared-memory-socket");
  ASSERT_EQ(server->Stop(SIGTERM), 0);
  ExpectFailure("--requests 1", 1, "no gridsnip server answers");
}

}  // namespace
}  // namespace gridsnip::testing
