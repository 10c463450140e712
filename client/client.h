#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "gridsnip/client/shared_buffer.h"
#include "gridsnip/client/tls.h"
#include "gridsnip/proto/calls.h"

namespace gridsnip {
namespace client {
class Connection;
class SampleStream;
}  // namespace client

struct CallOptions {
  // For the whole call, retries included. May be absl::InfiniteDuration().
  absl::Duration timeout = absl::Minutes(5);
};

struct UploadOptions {
  // For an encoded image.
  ImageOptions image_options;
  // Shares the data for as long as the resident tensor lives, to upload it again if the server
  // loses it. That of a shared buffer is never kept, as it may change.
  bool keep_data = true;
  CallOptions call;
};

// One connection to a gridsnip server, made on first use and made again when it breaks.
// Thread-safe. Copies share the connection. Calls that get UNAVAILABLE are tried up to five times.
//
// A request's tensors are shared with the call, not copied, so an asynchronous call needs neither
// its request nor its client to stay alive.
//
// A resident tensor, from `Upload` or from a request whose `result` is `ResultPlace::Resident()`,
// has a `place` and no `bytes`. It goes into any request, and is released in the background when
// its last copy has gone. docs/transport.md has the rules.
class Client {
 public:
  // Called exactly once: on one of gRPC's threads, where it must not block, or at once if the
  // request cannot be sent.
  template <typename Reply>
  using Callback = absl::AnyInvocable<void(absl::StatusOr<Reply>) &&>;

  // "HOST:PORT", "unix:PATH", or any other gRPC target.
  explicit Client(std::string_view address = kDefaultAddress,
                  const std::optional<Tls>& tls = std::nullopt);

  // A client on the same connection whose Sample calls, and those of its copies, go over one
  // stream, at less cost each. They end in any order, and each has its own timeout and status.
  [[nodiscard]] Client Streaming() const;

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

  // Gives a resident tensor of the same type and shape.
  [[nodiscard]] absl::StatusOr<Tensor> Upload(const Tensor& tensor,
                                              const UploadOptions& options = {}) const;
  // Gives a source whose pixels are resident. An encoded image is decoded once, to [H,W,C].
  [[nodiscard]] absl::StatusOr<Source> Upload(const Source& source,
                                              const UploadOptions& options = {}) const;
  // Gives a tensor that has its own bytes, wherever those of `tensor` are.
  [[nodiscard]] absl::StatusOr<Tensor> Fetch(const Tensor& tensor,
                                             const CallOptions& options = {}) const;
  // Between any two places, such as from a resident tensor to a shared buffer.
  [[nodiscard]] absl::StatusOr<CopyReply> Copy(const CopyRequest& request,
                                               const CallOptions& options = {}) const;
  void CopyAsync(const CopyRequest& request, const CallOptions& options,
                 Callback<CopyReply> done) const;

  // The server must run on this machine, with --shared-memory-socket. Slow: make few, and use
  // them again.
  [[nodiscard]] absl::StatusOr<SharedBuffer> CreateSharedBuffer(
      int64_t bytes, const CallOptions& options = {}) const;

  [[nodiscard]] absl::StatusOr<ServerInfo> GetInfo(const CallOptions& options = {}) const;

 private:
  std::shared_ptr<client::Connection> connection_;
  // Null unless streaming.
  std::shared_ptr<client::SampleStream> stream_;
};

}  // namespace gridsnip
