#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "gridsnip/client/client.h"

namespace gridsnip::testing {

inline constexpr char kSampleMethod[] = "/gridsnip.v1.GridsnipService/Sample";
inline constexpr char kStreamMethod[] = "/gridsnip.v1.GridsnipService/SampleStream";
inline constexpr char kHealthMethod[] = "/grpc.health.v1.Health/Check";
// HealthCheckResponse, serialised.
inline constexpr char kServing[] = "\x08\x01";
inline constexpr char kNotServing[] = "\x08\x02";

// One call, step by step, on a connection of its own with gRPC's defaults: no retries and no
// declared size. Destroying it cancels the call.
class RawCall {
 public:
  struct Options {
    std::string method = kSampleMethod;
    std::optional<std::string> declared_bytes;
    bool compressed = false;
  };

  // Sends only the headers.
  RawCall(const std::string& address, const Options& options);
  ~RawCall();

  // The last message.
  void Send(const std::string& message);
  // For a stream. `Read` gives nothing once that has ended.
  void Write(const std::string& message);
  std::optional<std::string> Read();
  // The reply, or the call's error.
  absl::StatusOr<std::string> Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

absl::StatusOr<std::string> CallOnce(const std::string& address, const std::string& message,
                                     const RawCall::Options& options = {});

std::string Serialize(const SampleRequest& request);
absl::StatusOr<SampleReply> ParseReply(const absl::StatusOr<std::string>& message);

// Releases a resident tensor behind its owner's back.
absl::Status ReleaseHandle(const std::string& address, const Tensor& tensor);

// Asks until the server's counters satisfy `holds`. False if they have not after a minute.
[[nodiscard]] bool AwaitCounters(const Client& client,
                                 const std::function<bool(const ServerCounters&)>& holds);

}  // namespace gridsnip::testing
