#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "gridsnip/proto/place.h"
#include "gridsnip/server/memory/allowance.h"
#include "gridsnip/server/memory/block.h"
#include "gridsnip/server/operations/operation.h"
#include "gridsnip/server/operations/results.h"
#include "gridsnip/server/rpc/resources.h"

namespace gridsnip::server {

// Takes a job's results to the reply, the store or a shared buffer.
class Delivery : public Results {
 public:
  // Finds room before the job runs, so that nothing can fail after it.
  static absl::StatusOr<std::unique_ptr<Delivery>> Prepare(const ResultPlace& place,
                                                           const Operation& operation,
                                                           Resources& resources);

  // Where the job is to write. Empty when the engine is to choose.
  [[nodiscard]] const Block& output() const { return output_; }
  // Comes before any result is made. `memory` is kept for as long as the reply holds `output`.
  virtual void Receive(Block&& /*output*/, Claim&& /*memory*/) {}

 protected:
  Block output_;
};

}  // namespace gridsnip::server
