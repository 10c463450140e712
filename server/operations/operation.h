#pragma once

#include <cstdint>

#include "gridsnip/server/engine/job.h"
#include "gridsnip/server/operations/staging.h"

namespace gridsnip::server {

// A job as a request makes it: checked and sized, with nothing large allocated yet. To be served,
// a subclass also has
//
//   absl::Status Plan(Request request, const ServerLimits& limits);
//   Reply MakeReply(absl::Cord output) const;
//
// and a line in rpc/methods.cc.
class Operation : public Job {
 public:
  Staging& staging() { return staging_; }
  [[nodiscard]] const Staging& staging() const { return staging_; }
  // The host memory that it takes apart from its buffers.
  [[nodiscard]] virtual int64_t BookkeepingBytes() const = 0;

 private:
  Staging staging_;
};

}  // namespace gridsnip::server
