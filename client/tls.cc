#include "gridsnip/client/tls.h"

#include <string_view>

#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/pem.h"

namespace gridsnip {

absl::StatusOr<Tls> Tls::Load(const TlsOptions& options) {
  if (options.certificate.empty() != options.key.empty()) {
    return Invalid("a TLS client needs both a certificate and its key, or neither");
  }
  const auto read = [](const std::string& path, std::string_view kind) {
    return path.empty() ? std::string() : proto::ReadPem(path, kind);
  };
  Tls tls;
  TlsOptions& texts = tls.texts_;
  GRIDSNIP_ASSIGN_OR_RETURN(texts.ca, read(options.ca, proto::kPemCertificate));
  GRIDSNIP_ASSIGN_OR_RETURN(texts.certificate, read(options.certificate, proto::kPemCertificate));
  GRIDSNIP_ASSIGN_OR_RETURN(texts.key, read(options.key, proto::kPemKey));
  texts.server_name = options.server_name;
  return tls;
}

}  // namespace gridsnip
