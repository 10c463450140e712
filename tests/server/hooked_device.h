#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "gridsnip/server/engine/device.h"

namespace gridsnip::server {

using JobList = absl::Span<const JobBlocks* const>;

// A real device, whose launches pass through a test's function.
class HookedDevice final : public Device {
 public:
  using Hook = std::function<absl::Status(Device& real, int lane, JobList batch)>;

  HookedDevice(std::unique_ptr<Device> real, Hook hook)
      : real_(std::move(real)), hook_(std::move(hook)) {}

  const Description& description() const override { return real_->description(); }
  int64_t ScratchBytes(const JobBlocks& blocks) const override {
    return real_->ScratchBytes(blocks);
  }
  absl::Status Run(int lane, JobList batch) override { return hook_(*real_, lane, batch); }
  absl::Status CheckHealth() override { return real_->CheckHealth(); }

 private:
  const std::unique_ptr<Device> real_;
  const Hook hook_;
};

}  // namespace gridsnip::server
