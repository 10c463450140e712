// The files of the server's Unix sockets.
#include <filesystem>
#include <string>

#include "gridsnip/tests/e2e/local_fixture.h"
#include "gridsnip/tests/support/test_data.h"

namespace gridsnip::testing {
namespace {

class UnixSocketTest : public LocalFixture {};
GRIDSNIP_ON_EACH_DEVICE(UnixSocketTest);

TEST_P(UnixSocketTest, OneServerAnswersAtEachOfItsAddressesAndRemovesItsFiles) {
  Restart({"--listen", "unix:second.sock"});
  const SampleRequest request = BoxesRequest(1);
  SampleRequest resident = request;
  ASSERT_OK_AND_ASSIGN(resident.sources[0],
                       client.Upload(request.sources[0], {.keep_data = false}));
  ExpectRight(request, Client("unix:second.sock").Sample(resident));
  EXPECT_EQ(server->Stop(SIGTERM), 0);
  EXPECT_THAT(FileNames("."), ::testing::IsEmpty());
  server.reset();
}

TEST_P(UnixSocketTest, TheFilesOfAKilledServerAreTakenOver) {
  Restart({}, SIGKILL);
  EXPECT_OK(client.CreateSharedBuffer(100));
}

TEST_P(UnixSocketTest, ALiveSocketOrAnotherFileIsLeftAlone) {
  EXPECT_THAT(ServerProcess::Start({"--listen", server->address()}), ExitsSaying("it is in use"));
  EXPECT_THAT(ServerProcess::Start({"--shared-memory-socket", kSharedSocket}),
              ExitsSaying("it is in use"));
  EXPECT_OK(client.CreateSharedBuffer(100));

  WriteFile("notes.txt", "kept");
  EXPECT_THAT(ServerProcess::Start({"--listen", "unix:notes.txt"}), ExitsSaying("no socket"));
  EXPECT_THAT(ServerProcess::Start({"--shared-memory-socket", "notes.txt"}),
              ExitsSaying("no socket"));
  EXPECT_EQ(ReadFile("notes.txt"), "kept");
  EXPECT_THAT(ServerProcess::Start({"--shared-memory-socket", std::string(200, 'a')}),
              ExitsSaying("expected 1 to 107"));
}

}  // namespace
}  // namespace gridsnip::testing
