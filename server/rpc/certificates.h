#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gridsnip/server/options.h"
#include "grpcpp/security/server_credentials.h"

namespace gridsnip::server {

// The server's side of TLS. gRPC's own file watcher is not used: it takes up a key that does not
// match, as when one file has been replaced and not yet the other, and then fails each handshake.
class Certificates {
 public:
  static absl::StatusOr<std::unique_ptr<Certificates>> Load(const TlsFiles& paths);

  [[nodiscard]] std::shared_ptr<grpc::ServerCredentials> MakeCredentials() const;

  // New connections get what the files hold now, unless that is unusable. Logs each change. One
  // thread at a time.
  void Reload();

  // Of the certificate in use, in seconds since 1970.
  [[nodiscard]] int64_t expiry() const { return expiry_; }

 private:
  explicit Certificates(TlsFiles paths);

  absl::Status Update();

  const TlsFiles paths_;
  const std::shared_ptr<grpc::experimental::InMemoryCertificateProvider> provider_;
  // The texts in use.
  TlsFiles texts_;
  absl::Status last_failure_;
  std::atomic<int64_t> expiry_ = 0;
};

}  // namespace gridsnip::server
