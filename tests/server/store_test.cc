#include "gridsnip/server/store/store.h"

#include <memory>
#include <optional>
#include <string>
#include <thread>

#include "gtest/gtest.h"

namespace gridsnip::server {
namespace {

absl::Time At(int seconds) { return absl::FromUnixSeconds(seconds); }

Stored OneByte() { return {{std::make_shared<std::byte>(), 1}}; }

TEST(StoreTest, EachUsePutsOffTheExpiry) {
  Store store(absl::Seconds(10));
  const std::string used = store.Add(OneByte(), At(0));
  const std::string unused = store.Add(OneByte(), At(0));
  EXPECT_TRUE(store.Find(used, At(9)));
  EXPECT_FALSE(store.Find(unused, At(10)));
  store.RemoveExpired(At(18));
  EXPECT_EQ(store.size(), 1);
  EXPECT_TRUE(store.Find(used, At(18)));
  store.RemoveExpired(At(28));
  EXPECT_EQ(store.size(), 0);
}

TEST(StoreTest, MemoryOutlivesItsNameWhileItIsUsed) {
  Store store(absl::Seconds(10));
  const std::string name = store.Add(OneByte(), At(0));
  std::optional<Stored> user = store.Find(name, At(0));
  const std::weak_ptr<std::byte> memory = user.value().block.data;
  store.Remove(name);
  EXPECT_FALSE(store.Find(name, At(0)));
  EXPECT_FALSE(memory.expired());
  user.reset();
  EXPECT_TRUE(memory.expired());
}

TEST(StoreTest, ConcurrentUsersFindWhatTheyAddedWhileOtherEntriesExpire) {
  Store store(absl::Seconds(10));
  const auto use = [&] {
    for (int i = 0; i < 300; ++i) {
      const Stored stored = OneByte();
      const std::string name = store.Add(stored, At(100));
      store.Add(OneByte(), At(0));
      EXPECT_EQ(store.Find(name, At(100)).value().block.data, stored.block.data);
      store.RemoveExpired(At(100));
      if (i % 3 != 0) store.Remove(name);
    }
  };
  {
    const std::jthread first(use), second(use), third(use);
  }
  EXPECT_EQ(store.size(), 300);
}

}  // namespace
}  // namespace gridsnip::server
