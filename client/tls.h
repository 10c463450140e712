#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace gridsnip {

struct TlsOptions {
  // A PEM file of those who may sign the server's certificate. Empty for gRPC's default roots.
  std::string ca;
  // PEM files that identify the client, for a server that asks. Both or neither.
  std::string certificate;
  std::string key;
  // What the server's certificate must name, if that is not the host of its address.
  std::string server_name;
};

// What a Client needs to speak TLS.
class Tls {
 public:
  // Reads the files, once.
  static absl::StatusOr<Tls> Load(const TlsOptions& options);

  // The options, with each file's text in place of its path.
  [[nodiscard]] const TlsOptions& texts() const { return texts_; }

 private:
  Tls() = default;

  TlsOptions texts_;
};

}  // namespace gridsnip
