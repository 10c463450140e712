#pragma once

#include <future>
#include <memory>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip {

struct CallOptions {
  // For the whole call, retries included. May be absl::InfiniteDuration().
  absl::Duration timeout = absl::Minutes(5);
};

// One connection to a gridsnip server, made on first use and made again when it breaks.
// Thread-safe. Copies share the connection. Calls that get UNAVAILABLE are tried up to five times.
//
// A request's tensors are shared with the call, not copied, so an asynchronous call needs neither
// its request nor its client to stay alive.
class Client {
 public:
  // Called exactly once: on one of gRPC's threads, where it must not block, or at once if the
  // request cannot be sent.
  template <typename Reply>
  using Callback = absl::AnyInvocable<void(absl::StatusOr<Reply>) &&>;

  // "HOST:PORT", or any other gRPC target.
  explicit Client(std::string_view address = kDefaultAddress);

  [[nodiscard]] absl::StatusOr<SampleReply> Sample(const SampleRequest& request,
                                                   const CallOptions& options = {}) const;
  [[nodiscard]] std::future<absl::StatusOr<SampleReply>> SampleAsync(
      const SampleRequest& request, const CallOptions& options = {}) const;
  void SampleAsync(const SampleRequest& request, const CallOptions& options,
                   Callback<SampleReply> done) const;

  [[nodiscard]] absl::StatusOr<SampleBackwardReply> SampleBackward(
      const SampleBackwardRequest& request, const CallOptions& options = {}) const;
  [[nodiscard]] std::future<absl::StatusOr<SampleBackwardReply>> SampleBackwardAsync(
      const SampleBackwardRequest& request, const CallOptions& options = {}) const;
  void SampleBackwardAsync(const SampleBackwardRequest& request, const CallOptions& options,
                           Callback<SampleBackwardReply> done) const;

  [[nodiscard]] absl::StatusOr<RaggedToDenseReply> RaggedToDense(
      const RaggedToDenseRequest& request, const CallOptions& options = {}) const;
  [[nodiscard]] std::future<absl::StatusOr<RaggedToDenseReply>> RaggedToDenseAsync(
      const RaggedToDenseRequest& request, const CallOptions& options = {}) const;
  void RaggedToDenseAsync(const RaggedToDenseRequest& request, const CallOptions& options,
                          Callback<RaggedToDenseReply> done) const;

  [[nodiscard]] absl::StatusOr<BuildRulebookReply> BuildRulebook(
      const BuildRulebookRequest& request, const CallOptions& options = {}) const;
  [[nodiscard]] std::future<absl::StatusOr<BuildRulebookReply>> BuildRulebookAsync(
      const BuildRulebookRequest& request, const CallOptions& options = {}) const;
  void BuildRulebookAsync(const BuildRulebookRequest& request, const CallOptions& options,
                          Callback<BuildRulebookReply> done) const;

  [[nodiscard]] absl::StatusOr<SparseConvReply> SparseConv(const SparseConvRequest& request,
                                                           const CallOptions& options = {}) const;
  [[nodiscard]] std::future<absl::StatusOr<SparseConvReply>> SparseConvAsync(
      const SparseConvRequest& request, const CallOptions& options = {}) const;
  void SparseConvAsync(const SparseConvRequest& request, const CallOptions& options,
                       Callback<SparseConvReply> done) const;

  [[nodiscard]] absl::StatusOr<ServerInfo> GetInfo(const CallOptions& options = {}) const;

 private:
  class Connection;
  std::shared_ptr<Connection> connection_;
};

}  // namespace gridsnip
