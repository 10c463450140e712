#include "gridsnip/server/rpc/certificates.h"

#include <ctime>
#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/time/clock.h"
#include "gridsnip/core/status_macros.h"
#include "gridsnip/proto/pem.h"
#include "openssl/err.h"
#include "openssl/pem.h"

namespace gridsnip::server {
namespace {

using grpc::experimental::InMemoryCertificateProvider;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

absl::StatusOr<TlsFiles> Read(const TlsFiles& paths) {
  TlsFiles texts;
  GRIDSNIP_ASSIGN_OR_RETURN(texts.certificate,
                            proto::ReadPem(paths.certificate, proto::kPemCertificate));
  GRIDSNIP_ASSIGN_OR_RETURN(texts.key, proto::ReadPem(paths.key, proto::kPemKey));
  if (!paths.client_ca.empty()) {
    GRIDSNIP_ASSIGN_OR_RETURN(texts.client_ca,
                              proto::ReadPem(paths.client_ca, proto::kPemCertificate));
  }
  return texts;
}

absl::Status Install(const TlsFiles& texts, InMemoryCertificateProvider& provider) {
  if (!texts.client_ca.empty()) GRIDSNIP_RETURN_IF_ERROR(provider.UpdateRoot(texts.client_ca));
  return provider.UpdateIdentityKeyCertPair(
      std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{{texts.key, texts.certificate}});
}

// Gives the certificate's expiry.
absl::StatusOr<int64_t> Check(const TlsFiles& texts) {
  InMemoryCertificateProvider trial;
  // It counts a missing root as a fault.
  GRIDSNIP_RETURN_IF_ERROR(trial.UpdateRoot(texts.certificate));
  GRIDSNIP_RETURN_IF_ERROR(Install(texts, trial));
  if (const absl::Status status = trial.ValidateCredentials(); !status.ok()) {
    return Invalid("a TLS file is damaged: ", status.message());
  }
  const Owned<X509> certificate(
      PEM_read_bio_X509(Reader(texts.certificate).get(), nullptr, nullptr, nullptr), X509_free);
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(texts.key).get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  std::tm expiry{};
  if (!certificate || !key || X509_check_private_key(certificate.get(), key.get()) != 1 ||
      ASN1_TIME_to_tm(X509_get0_notAfter(certificate.get()), &expiry) != 1) {
    return Invalid("--tls-key is not the key of the first certificate in --tls-certificate");
  }
  return timegm(&expiry);
}

}  // namespace

Certificates::Certificates(TlsFiles paths)
    : paths_(std::move(paths)), provider_(std::make_shared<InMemoryCertificateProvider>()) {}

absl::StatusOr<std::unique_ptr<Certificates>> Certificates::Load(const TlsFiles& paths) {
  if (paths.certificate.empty() || paths.key.empty()) {
    return Invalid("TLS needs both --tls-certificate and --tls-key");
  }
  std::unique_ptr<Certificates> certificates(new Certificates(paths));
  GRIDSNIP_RETURN_IF_ERROR(certificates->Update());
  return certificates;
}

std::shared_ptr<grpc::ServerCredentials> Certificates::MakeCredentials() const {
  auto options = grpc::experimental::TlsServerCredentialsOptions::Create(provider_).value();
  if (!paths_.client_ca.empty()) {
    options.set_root_certificate_provider(provider_);
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

void Certificates::Reload() {
  const absl::Status status = Update();
  ERR_clear_error();
  LOG_IF(WARNING, !status.ok() && status != last_failure_)
      << "keeping the TLS files that are in use: " << status.message();
  last_failure_ = status;
}

absl::Status Certificates::Update() {
  GRIDSNIP_ASSIGN_OR_RETURN(TlsFiles texts, Read(paths_));
  if (texts == texts_) return absl::OkStatus();
  GRIDSNIP_ASSIGN_OR_RETURN(const int64_t expiry, Check(texts));
  GRIDSNIP_RETURN_IF_ERROR(Install(texts, *provider_));
  texts_ = std::move(texts);
  expiry_ = expiry;
  const absl::Time end = absl::FromUnixSeconds(expiry);
  const bool expired = end < absl::Now();
  LOG(LEVEL(expired ? absl::LogSeverity::kWarning : absl::LogSeverity::kInfo))
      << "loaded the TLS files; the certificate " << (expired ? "expired" : "expires") << " at "
      << absl::FormatTime(end, absl::UTCTimeZone());
  return absl::OkStatus();
}

}  // namespace gridsnip::server
