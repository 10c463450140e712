// The places of resident tensors.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "gridsnip/client/connection.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip::client {

// Owns a handle.
class Resident final : public Place {
 public:
  Resident(std::shared_ptr<Connection> connection, std::string handle)
      : Place(Storage::kResident, std::move(handle)), connection_(std::move(connection)) {}
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident() override { connection_->Release(Place::id()); }

 private:
  const std::shared_ptr<Connection> connection_;
};

// Is told whether a handle has been replaced.
using OnReplaced = absl::AnyInvocable<void(absl::StatusOr<bool>) &&>;

// Owns a handle, and the data to make another. Thread-safe.
class Uploaded final : public Place, public std::enable_shared_from_this<Uploaded> {
 public:
  // `upload` has given `current`.
  Uploaded(std::shared_ptr<Connection> connection, CopyRequest upload,
           std::shared_ptr<const Place> current);

  [[nodiscard]] std::string id() const override;

  // Uploads the data again if the server has lost `handle`, and nobody has done so yet. Those who
  // ask meanwhile share that upload.
  void ReplaceIfLost(const std::string& handle, OnReplaced done) const;

 private:
  struct Waiter {
    std::string handle;
    OnReplaced done;
  };

  void UploadAgain() const;
  // With the new place, or with none if the old one is still good.
  void Settle(absl::StatusOr<std::shared_ptr<const Place>> replacement) const;

  const std::shared_ptr<Connection> connection_;
  const CopyRequest upload_;
  mutable absl::Mutex mutex_;
  mutable std::shared_ptr<const Place> current_ ABSL_GUARDED_BY(mutex_);
  mutable std::vector<Waiter> waiting_ ABSL_GUARDED_BY(mutex_);
};

// A tensor of a request that got NOT_FOUND, and the handle that was sent for it.
struct Suspect {
  std::shared_ptr<const Uploaded> place;
  std::string handle;
};

// Tells `done` whether any has a new handle. At `deadline` it stops waiting, but uploads go on.
void ReplaceLost(const std::vector<Suspect>& suspects, absl::Time deadline, OnReplaced done);

}  // namespace gridsnip::client
