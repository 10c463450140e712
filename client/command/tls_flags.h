// The TLS flags of gridsnip and gridsnip-load.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "gridsnip/client/tls.h"

namespace gridsnip::command {

// Any of them turns TLS on. It must outlive the parsing.
class TlsFlags {
 public:
  void AddTo(CLI::App& command) {
    const auto note = [this](const std::string& /*value*/) { given_ = true; };
    const auto add = [&](const char* flag, const char* value_name, std::string& target,
                         const char* help) {
      command.add_option(flag, target, help)->option_text(value_name)->each(note);
    };
    command.option_defaults()->group("TLS");
    command.add_flag("--tls", "Speaks TLS, and trusts the public authorities")->each(note);
    add("--tls-ca", "FILE", options_.ca, "Speaks TLS, and trusts only these certificates");
    add("--tls-certificate", "FILE", options_.certificate, "Identifies this client");
    add("--tls-key", "FILE", options_.key, "That certificate's private key");
    add("--tls-server-name", "NAME", options_.server_name,
        "What the server's certificate names (default: the host of --server)");
  }

  // Once they are parsed. Throws CLI::ValidationError for a file that is of no use.
  [[nodiscard]] std::optional<Tls> Load() const {
    if (!given_) return std::nullopt;
    absl::StatusOr<Tls> loaded = Tls::Load(options_);
    if (!loaded.ok()) throw CLI::ValidationError(std::string(loaded.status().message()));
    return *std::move(loaded);
  }

 private:
  TlsOptions options_;
  bool given_ = false;
};

}  // namespace gridsnip::command
