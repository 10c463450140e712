#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "gridsnip/client/client.h"
#include "gridsnip/tests/e2e/server_process.h"
#include "gridsnip/tests/support/status.h"

namespace gridsnip::testing {

// Sends each request alone to a new server, and then all at once until a launch has had
// `batch_size` of them. Each must get the same bits, or the same error; `failures` of them get one.
// `send(client, request)` gives a future reply, and `bits` is the reply's member to compare.
template <typename Request, typename Reply>
void ExpectSharedLaunchesKeepBits(const ServerProcess& server, const std::vector<Request>& requests,
                                  auto send, Tensor Reply::* bits, int64_t batch_size,
                                  int64_t failures = 0) {
  const Client clients[] = {Client(server.address()), Client(server.address()),
                            Client(server.address())};
  std::vector<absl::StatusOr<Reply>> alone;
  alone.reserve(requests.size());
  for (const Request& request : requests) alone.push_back(send(clients[0], request).get());
  ASSERT_EQ(std::ranges::count(alone, false, &absl::StatusOr<Reply>::ok), failures);
  ASSERT_EQ(clients[0].GetInfo().value().counters.largest_batch, 1);

  int64_t largest = 0;
  int64_t rounds = 1;
  for (; rounds <= 500 && (rounds <= 3 || largest < batch_size); ++rounds) {
    std::vector<std::future<absl::StatusOr<Reply>>> replies(requests.size());
    for (size_t i = 0; i < replies.size(); ++i) replies[i] = send(clients[i % 3], requests[i]);
    for (size_t i = 0; i < replies.size(); ++i) {
      const absl::StatusOr<Reply> reply = replies[i].get();
      ASSERT_EQ(reply.status(), alone[i].status()) << "request " << i;
      if (!reply.ok()) continue;
      ASSERT_TRUE(((*reply).*bits).bytes == ((*alone[i]).*bits).bytes) << "request " << i;
      largest = std::max(largest, reply->stats.batch_size);
    }
  }
  const ServerCounters counters = clients[0].GetInfo().value().counters;
  EXPECT_GE(largest, batch_size);
  EXPECT_EQ(counters.largest_batch, largest);
  EXPECT_EQ(counters.launched_requests, rounds * (std::ssize(requests) - failures));
  EXPECT_LT(counters.launches, counters.launched_requests);
}

}  // namespace gridsnip::testing
