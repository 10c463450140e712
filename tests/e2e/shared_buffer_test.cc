// Shared buffers, and clients who break their rules.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "gridsnip/tests/e2e/local_fixture.h"
#include "gridsnip/tests/e2e/raw_buffer.h"

namespace gridsnip::testing {
namespace {

using ::testing::AnyOf;

constexpr int32_t kFarOutside = 0x7F7F7F7F;

// Flips one index between 0 and a value that would address unmapped memory.
void Scribble(void* index) {
  *static_cast<volatile int32_t*>(index) = kFarOutside;
  sched_yield();
  *static_cast<volatile int32_t*>(index) = 0;
  sched_yield();
}

class SharedBufferTest : public LocalFixture {
 protected:
  // Repeats `call` while its `index` changes, until it has often succeeded and often been refused.
  // A success must have the bits that it has in peace.
  static void ExpectScribblingHarmless(void* index, auto call) {
    ASSERT_OK_AND_ASSIGN(const auto expected, call());
    const std::jthread scribbler([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) Scribble(index);
    });
    int served = 0;
    int refused = 0;
    for (int i = 0; i < 20'000 && std::min(served, refused) < 50; ++i) {
      const auto reply = call();
      ++(reply.ok() ? served : refused);
      if (reply.ok()) {
        ASSERT_TRUE(reply->output.bytes == expected.output.bytes);
      } else {
        ASSERT_THAT(reply, IsInvalid(absl::StrCat(kFarOutside)));
      }
    }
    EXPECT_GT(std::min(served, refused), 0);
  }
};
GRIDSNIP_ON_EACH_DEVICE(SharedBufferTest);

TEST_P(SharedBufferTest, AResultMayTouchAnInputButNotOverlapIt) {
  constexpr int64_t kInputBytes = 32 + 40 * 60 * 3;
  const SharedBuffer buffer = client.CreateSharedBuffer(1 << 20).value();
  const SampleRequest request = BoxesRequest(1);
  SampleRequest shared = request;
  FirstPixels(shared).CopyTo(buffer.data() + 32);
  ASSERT_OK_AND_ASSIGN(FirstPixels(shared), buffer.View(ElementType::kUint8, {40, 60, 3}, 32));
  shared.result = buffer.Result(kInputBytes - 64, 1 << 19);
  EXPECT_THAT(client.Sample(shared), IsInvalid("result overlaps an input"));
  shared.result = buffer.Result(kInputBytes, 1 << 19);
  ExpectRight(request, client.Sample(shared));
}

TEST_P(SharedBufferTest, AViewFollowsItsBufferAndKeepsItAlive) {
  std::optional<SharedBuffer> buffer = client.CreateSharedBuffer(10'000).value();
  EXPECT_EQ(std::count(buffer->data(), buffer->data() + buffer->size(), std::byte{0}), 10'000);
  EXPECT_EQ(Counters().shared_bytes_in_use, 10'000);
  SampleRequest shared = BoxesRequest(0);
  ASSERT_OK_AND_ASSIGN(FirstPixels(shared), buffer->View(ElementType::kUint8, {40, 60, 3}, 2800));
  std::byte* pixels = buffer->data() + 2800;
  buffer.reset();
  for (int seed = 1; seed < 4; ++seed) {
    SampleRequest request = BoxesRequest(seed);
    FirstPixels(request).CopyTo(pixels);
    shared.regions = request.regions;
    ExpectRight(request, client.Sample(shared));
  }
}

TEST_P(SharedBufferTest, ItsSizeIsSealed) {
  ASSERT_OK_AND_ASSIGN(const RawBuffer buffer, RawBuffer::Create(kSharedSocket, 8192));
  for (const int64_t size : {0, 4096, 16384}) {
    EXPECT_EQ(ftruncate(buffer.file.get(), size), -1);
    EXPECT_EQ(errno, EPERM);
  }
  EXPECT_EQ(fcntl(buffer.file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE), -1);
  EXPECT_OK(client.Fetch({ElementType::kUint8, {8192}, {}, buffer.At(0)}));
}

TEST_P(SharedBufferTest, EveryOffsetAndSizeIsChecked) {
  ASSERT_OK_AND_ASSIGN(const RawBuffer buffer, RawBuffer::Create(kSharedSocket, 1000));
  const auto read = [&](int64_t offset, int64_t floats) {
    return client.Fetch({ElementType::kFloat32, {floats}, {}, buffer.At(offset)});
  };
  const auto write = [&](int64_t offset, int64_t room) {
    return client.Copy({RandomPixels({40}, 1), {}, {Storage::kShared, buffer.At(offset), room}});
  };
  EXPECT_OK(read(960, 10));
  EXPECT_OK(read(1000, 0));
  EXPECT_OK(write(960, 40));
  for (const int64_t offset : {int64_t{-64}, int64_t{1024}, INT64_MAX - 63, INT64_MIN}) {
    EXPECT_THAT(read(offset, 1), IsInvalid("within its shared buffer of 1000"));
    EXPECT_THAT(write(offset, 40), IsInvalid("within its shared buffer of 1000"));
  }
  for (const int64_t size : {int64_t{41}, int64_t{-1}, INT64_MAX}) {
    EXPECT_THAT(write(960, size), IsInvalid("within its shared buffer"));
  }
  EXPECT_THAT(read(964, 10), IsInvalid("within its shared buffer"));
  EXPECT_THAT(read(0, int64_t{1} << 62), IsInvalid("overflows"));
  EXPECT_THAT(read(2, 1), IsInvalid("a multiple of 4"));
  EXPECT_THAT(write(32, 40), IsInvalid("a multiple of 64"));
  EXPECT_THAT(write(0, 39), IsInvalid("expected at least 40"));
  EXPECT_THAT(client.Copy({RandomPixels({40}, 1), {}, {Storage::kShared}}), IsNotFound("result"));

  // A buffer's name is no handle.
  EXPECT_THAT(client.Fetch({ElementType::kUint8,
                            {1000},
                            {},
                            std::make_shared<Place>(Storage::kResident, buffer.id)}),
              IsNotFound("handle"));
  ASSERT_OK_AND_ASSIGN(const SharedBuffer own, client.CreateSharedBuffer(1000));
  EXPECT_THAT(own.View(ElementType::kFloat32, {10}, 964), IsInvalid("shared buffer of 1000"));
}

TEST_P(SharedBufferTest, RefusalsSayWhy) {
  Restart({"--shared-bytes=1MB"});
  EXPECT_THAT(client.CreateSharedBuffer(0), IsInvalid("expected at least 1"));
  EXPECT_THAT(client.CreateSharedBuffer(INT64_MAX), IsPastLimit("--shared-bytes"));
  {
    ASSERT_OK_AND_ASSIGN(const SharedBuffer first, client.CreateSharedBuffer(600'000));
    EXPECT_THAT(client.CreateSharedBuffer(600'000), IsPastLimit("--shared-bytes"));
    ASSERT_OK_AND_ASSIGN(const Tensor view, first.View(ElementType::kUint8, {10}));
    Restart({"--shared-memory-socket", ""});
    EXPECT_THAT(client.Fetch(view), IsNotFound("shared buffer"));
  }
  EXPECT_THAT(client.CreateSharedBuffer(1),
              FailsWith(absl::StatusCode::kFailedPrecondition, "--shared-memory-socket"));
}

TEST_P(SharedBufferTest, SilentAndSenselessConnectionsHoldUpNobody) {
  const sockaddr_un address = proto::SocketAddress(kSharedSocket).value();
  const proto::Descriptor silent = ConnectTo(address);
  const proto::Descriptor senseless = ConnectTo(address);
  ASSERT_EQ(send(senseless.get(), "\xFF\xFF\xFF", 3, 0), 3);
  EXPECT_OK(client.CreateSharedBuffer(100));
}

TEST_P(SharedBufferTest, OnlyThoseWhomTheSocketsPermissionsAllowGetIn) {
  struct stat file{};
  ASSERT_EQ(stat(kSharedSocket, &file), 0);
  EXPECT_EQ(file.st_mode & 0777, 0600);
  ASSERT_EQ(chmod(".", 0755), 0);
  const sockaddr_un address = proto::SocketAddress(kSharedSocket).value();
  const auto error_with_mode = [&](mode_t mode) {
    chmod(kSharedSocket, mode);
    const pid_t child = fork();
    if (child == 0) {
      // Permissions do not bind root.
      constexpr uid_t kNobody = 65534;
      if (geteuid() == 0 && setuid(kNobody) != 0) _exit(errno);
      _exit(ConnectTo(address).is_open() ? 0 : errno);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WEXITSTATUS(status);
  };
  EXPECT_EQ(error_with_mode(geteuid() == 0 ? 0600 : 0), EACCES);
  EXPECT_EQ(error_with_mode(0666), 0);
}

TEST_P(SharedBufferTest, IndicesThatChangeMidRequestAreRefusedOrReadOnce) {
  ASSERT_OK_AND_ASSIGN(const SharedBuffer buffer, client.CreateSharedBuffer(1 << 16));
  const auto zeros = [&](const Shape& shape, int64_t offset) {
    return buffer.View(ElementType::kInt32, shape, offset).value();
  };
  SampleRequest request = BoxesRequest(1, {40, 60}, 50);
  request.indices = zeros({50}, 0);
  ExpectScribblingHarmless(buffer.data() + 100, [&] { return client.Sample(request); });

  const SparseConvRequest layer{.features = RandomValues({10, 8}, 1, -1, 1),
                                .filters = RandomValues({3, 3, 8, 8}, 2, -1, 1),
                                .rulebook = NeighbourTable{zeros({9, 200}, 0)}};
  ExpectScribblingHarmless(buffer.data() + 100, [&] { return client.SparseConv(layer); });

  const RaggedToDenseRequest rows{RandomPixels({5}, 3), zeros({50}, 0), 5};
  reinterpret_cast<int32_t*>(buffer.data())[49] = 5;
  ExpectScribblingHarmless(buffer.data() + 100, [&] { return client.RaggedToDense(rows); });
}

TEST_P(SharedBufferTest, AClientThatIsKilledMidRequestHarmsNobody) {
  constexpr int64_t kBytes = 8 << 20;
  ASSERT_OK_AND_ASSIGN(RawBuffer buffer, RawBuffer::Create(kSharedSocket, kBytes));
  const pid_t owner = fork();
  ASSERT_GE(owner, 0);
  if (owner == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    void* memory = mmap(nullptr, kBytes, PROT_WRITE, MAP_SHARED, buffer.file.get(), 0);
    while (true) Scribble(memory);
  }
  buffer.socket = proto::Descriptor();
  buffer.file = proto::Descriptor();

  SampleRequest shared = BoxesRequest(1, {9, 9}, 8, {400, 400});
  FirstPixels(shared) = {ElementType::kUint8, {1000, 1000, 3}, {}, buffer.At(0)};
  shared.result = {Storage::kShared, buffer.At(kBytes / 2), kBytes / 2};
  const SampleRequest bystander = BoxesRequest(2);
  std::vector<Pending> doomed(30);
  std::vector<Pending> others(30);
  for (int i = 0; i < 30; ++i) {
    doomed[i] = client.SampleAsync(shared);
    others[i] = client.SampleAsync(bystander);
  }
  EXPECT_OK(doomed[0].get());
  kill(owner, SIGKILL);
  waitpid(owner, nullptr, 0);
  for (int i = 1; i < 30; ++i) {
    EXPECT_THAT(doomed[i].get().status(), AnyOf(absl::OkStatus(), IsNotFound("shared buffer")));
  }
  for (Pending& reply : others) ExpectRight(bystander, reply.get());
  EXPECT_TRUE(AwaitCounters(client, [](const auto& now) { return now.shared_bytes_in_use == 0; }));
  EXPECT_THAT(client.Sample(shared), IsNotFound("shared buffer"));
}

}  // namespace
}  // namespace gridsnip::testing
