#include "gridsnip/client/connection.h"

#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "gridsnip/v1/storage.pb.h"

namespace gridsnip::client {
namespace {

constexpr absl::Duration kReleaseTimeout = absl::Seconds(30);
constexpr absl::Duration kLongestParting = absl::Seconds(2);
constexpr int kMostHandlesInACall = 4096;

}  // namespace

class Connection::Releases : public std::enable_shared_from_this<Releases> {
 public:
  explicit Releases(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  void Add(std::string handle) {
    {
      absl::MutexLock lock(mutex_);
      waiting_.push_back(std::move(handle));
      if (!std::exchange(idle_, false)) return;
    }
    SendWaiting();
  }

  void AwaitIdle(absl::Duration timeout) {
    absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&idle_), timeout);
  }

 private:
  void SendWaiting() {
    v1::ReleaseRequest request;
    {
      absl::MutexLock lock(mutex_);
      idle_ = waiting_.empty();
      if (idle_) return;
      while (!waiting_.empty() && request.handles_size() < kMostHandlesInACall) {
        request.add_handles(std::move(waiting_.back()));
        waiting_.pop_back();
      }
    }
    channel_->Call(MethodPath("Release"), request, absl::Now() + kReleaseTimeout,
                   Routing::kOwnReplica,
                   [self = shared_from_this()](auto&&...) { self->SendWaiting(); });
  }

  const std::shared_ptr<Channel> channel_;
  absl::Mutex mutex_;
  std::vector<std::string> waiting_ ABSL_GUARDED_BY(mutex_);
  bool idle_ ABSL_GUARDED_BY(mutex_) = true;
};

Connection::Connection(std::string_view address, const std::optional<Tls>& tls)
    : channel_(std::make_shared<Channel>(address, tls)),
      releases_(std::make_shared<Releases>(channel_)) {}

Connection::~Connection() { releases_->AwaitIdle(kLongestParting); }

void Connection::Release(std::string handle) { releases_->Add(std::move(handle)); }

}  // namespace gridsnip::client
