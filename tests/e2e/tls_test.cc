// TLS between the server and the clients, with certificates that openssl makes for each test.
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "gridsnip/tests/client/command/workspace.h"
#include "gridsnip/tests/e2e/http.h"
#include "gridsnip/tests/e2e/requests.h"
#include "gridsnip/tests/e2e/server_fixture.h"
#include "gridsnip/tests/support/test_data.h"

namespace gridsnip::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr char kServerFiles[] = "--tls-certificate=live/server.crt --tls-key=live/server.key";
constexpr char kClientCa[] = " --tls-client-ca=live/ca.crt";

auto IsRefused() { return FailsWith(absl::StatusCode::kUnavailable, ""); }

// The folders old and new each hold an authority, and a server and a client that it has signed.
// `live` is a link to one of them, as in a Kubernetes volume.
class TlsTest : public ::testing::Test {
 protected:
  void SetUp() override {
    for (const auto& [folder, days] : {std::pair{"old", 2}, {"new", 90}}) {
      fs::create_directory(folder);
      for (const std::string name : {"ca", "server", "client"}) {
        const std::string command = absl::StrFormat(
            "cd %1$s && openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
            "-days %2$d -subj /CN=%1$s-%3$s -addext subjectAltName=IP:127.0.0.1,DNS:crops.test "
            "-keyout %3$s.key -out %3$s.crt %4$s 2>/dev/null",
            folder, days, name,
            name == "ca" ? "" : "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE");
        ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
      }
    }
    MakeLive("old");
  }

  static void MakeLive(const std::string& folder) {
    fs::create_directory_symlink(folder, "next");
    fs::rename("next", "live");
  }

  static auto Start(const std::string& flags) {
    return ServerProcess::Start(absl::StrSplit(flags, ' '));
  }

  static TlsOptions Identity(const std::string& trusted, const std::string& own) {
    return {trusted + "/ca.crt", own + "/client.crt", own + "/client.key"};
  }

  [[nodiscard]] Client Connect(const TlsOptions& options) const {
    return Client(server->address(), Tls::Load(options).value());
  }

  Workspace workspace;
  std::unique_ptr<ServerProcess> server;
  const SampleRequest request = BoxesRequest(1, {900, 900});
};

TEST_F(TlsTest, TheClientChecksWhoTheServerIs) {
  ASSERT_OK_AND_ASSIGN(server, Start(kServerFiles));
  const Client client = Connect({"old/ca.crt"});
  for (const Client& way : {client, client.Streaming()}) {
    ASSERT_OK_AND_ASSIGN(const SampleReply reply, way.Sample(request));
    ExpectMatchesReference(request, reply);
  }
  EXPECT_OK(Connect({.ca = "old/ca.crt", .server_name = "crops.test"}).GetInfo());
  EXPECT_THAT(Connect({.ca = "old/ca.crt", .server_name = "other.test"}).GetInfo(), IsRefused());
  EXPECT_THAT(Connect({"new/ca.crt"}).GetInfo(), IsRefused());
  EXPECT_THAT(Connect({}).GetInfo(), IsRefused());
  EXPECT_THAT(Client(server->address()).GetInfo(),
              FailsWith(absl::StatusCode::kUnavailable, "TLS"));
}

TEST_F(TlsTest, TheServerChecksWhoTheClientIs) {
  ASSERT_OK_AND_ASSIGN(server, Start(absl::StrCat(kServerFiles, kClientCa)));
  EXPECT_OK(Connect(Identity("old", "old")).Sample(request));
  EXPECT_THAT(Connect({"old/ca.crt"}).Sample(request), IsRefused());
  EXPECT_THAT(Connect(Identity("old", "new")).Sample(request), IsRefused());
  EXPECT_EQ(Connect(Identity("old", "old")).GetInfo().value().counters.requests, 1);
}

TEST_F(TlsTest, NewFilesAreTakenUpAndOpenConnectionsGoOn) {
  ASSERT_OK_AND_ASSIGN(
      server, Start(absl::StrCat(kServerFiles, kClientCa, " --metrics-listen=127.0.0.1:0")));
  const auto days_left = [&] {
    const Page page = Get(MetricsPort(server->Output()), "/metrics");
    const double expiry = ValueOf(page.body, "gridsnip_certificate_expiry_timestamp_seconds");
    return (expiry - std::time(nullptr)) / (24 * 60 * 60);
  };
  EXPECT_NEAR(days_left(), 2, 0.1);
  const Client connected = Connect(Identity("old", "old"));
  ASSERT_OK(connected.GetInfo());
  MakeLive("new");
  ASSERT_TRUE(server->AwaitOutput("loaded the TLS files", /*times=*/2));
  EXPECT_OK(Connect(Identity("new", "new")).Sample(request));
  EXPECT_THAT(Connect(Identity("new", "old")).GetInfo(), IsRefused());
  EXPECT_OK(connected.Sample(request));
  EXPECT_NEAR(days_left(), 90, 0.1);
}

TEST_F(TlsTest, UnusableFilesLeaveTheLastGoodOnesInUse) {
  ASSERT_OK_AND_ASSIGN(server, Start(kServerFiles));
  WriteFile("old/server.crt", ReadFile("new/server.crt"));
  ASSERT_TRUE(server->AwaitOutput("is not the key of"));
  EXPECT_OK(Connect({"old/ca.crt"}).GetInfo());
  fs::remove("old/server.key");
  ASSERT_TRUE(server->AwaitOutput("cannot read live/server.key"));
  EXPECT_OK(Connect({"old/ca.crt"}).GetInfo());
  WriteFile("old/server.key", ReadFile("new/server.key"));
  ASSERT_TRUE(server->AwaitOutput("loaded the TLS files", /*times=*/2));
  EXPECT_OK(Connect({"new/ca.crt"}).GetInfo());
}

TEST_F(TlsTest, TheCommandAndTheLoadTesterSpeakIt) {
  ASSERT_OK_AND_ASSIGN(server, Start(absl::StrCat(kServerFiles, kClientCa)));
  WriteFile("page.jpg",
            std::string(std::get<EncodedImage>(JpegRequest(1).sources[0].content).file));
  WriteFile("boxes.txt", "1 1 9 9");
  for (const std::string program :
       {"gridsnip info", "gridsnip sample page.jpg --boxes boxes.txt --out crops.npy",
        "gridsnip-load --scenario small --requests 20 --warm-up 0"}) {
    const std::string command = program + " --server " + server->address();
    const Outcome known = RunProgram(command + " --tls-ca old/ca.crt --tls-certificate " +
                                     "old/client.crt --tls-key old/client.key");
    EXPECT_EQ(known.exit_status, 0) << known.err;
    EXPECT_THAT(RunProgram(command + " --tls").err, HasSubstr("with TLS and these certificates"));
    EXPECT_THAT(RunProgram(command + " --tls-ca no.crt").err, HasSubstr("cannot read no.crt"));
    EXPECT_THAT(RunProgram(command + " --tls-key old/client.key").err, HasSubstr("both"));
  }
}

TEST_F(TlsTest, ASocketFileNeedsNoTls) {
  ASSERT_OK_AND_ASSIGN(server, Start(absl::StrCat(kServerFiles, " --listen=unix:grpc.sock")));
  EXPECT_OK(Client("unix:grpc.sock").GetInfo());
}

TEST_F(TlsTest, MistakesKeepTheServerFromStarting) {
  WriteFile("cut.crt", ReadFile("old/ca.crt").substr(0, 200));
  const std::string files = kServerFiles;
  const std::pair<std::string, std::string> mistakes[] = {
      {"--tls-client-ca=old/ca.crt", "needs both"},
      {"--tls-key=old/server.key", "needs both"},
      {files + " --tls-key=new/server.key", "is not the key of"},
      {files + " --tls-key=old/server.crt", "has no PRIVATE KEY"},
      {files + " --tls-certificate=cut.crt", "damaged"},
      {files + " --tls-client-ca=cut.crt", "damaged"},
      {files + " --tls-client-ca=no.crt", "cannot read no.crt"},
      {files + " --tls-client-ca ", "the path is empty"},
      {"--listen=0.0.0.0:0", "--allow-plaintext"},
      {"--listen=127.0.0.1:0 --listen=[::]:0", "--allow-plaintext"}};
  for (const auto& [flags, words] : mistakes) {
    EXPECT_THAT(Start(flags).status().message(), HasSubstr(words)) << flags;
  }
}

TEST_F(TlsTest, ListeningBeyondLoopbackTakesTlsOrTheFlag) {
  ASSERT_OK(Start(absl::StrCat(kServerFiles, " --listen=0.0.0.0:0")));
  ASSERT_OK_AND_ASSIGN(server, Start("--listen=0.0.0.0:0 --allow-plaintext"));
  const std::string port = server->address().substr(server->address().find(':'));
  EXPECT_OK(Client("127.0.0.1" + port).GetInfo());
  EXPECT_THAT(server->Output(), HasSubstr("there is no TLS on 0.0.0.0:0"));
}

}  // namespace
}  // namespace gridsnip::testing
