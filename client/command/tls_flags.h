// The TLS flags of gridsnip and gridsnip-load.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "CLI/CLI.hpp"
#include "gridsnip/client/tls.h"

namespace gridsnip::command {

// Any of them turns TLS on. `tls` is set before the command's own callback runs.
inline void AddTlsFlags(CLI::App& command, std::optional<Tls>& tls) {
  const auto options = std::make_shared<TlsOptions>();
  CLI::App& group = *command.add_option_group("TLS");
  const auto add = [&](const char* flag, const char* value_name, std::string& target,
                       const char* help) {
    group.add_option(flag, target, help)->option_text(value_name);
  };
  group.add_flag("--tls", "Speaks TLS, and trusts the public authorities");
  add("--tls-ca", "FILE", options->ca, "Speaks TLS, and trusts only these certificates");
  add("--tls-certificate", "FILE", options->certificate, "Identifies this client");
  add("--tls-key", "FILE", options->key, "That certificate's private key");
  add("--tls-server-name", "NAME", options->server_name,
      "What the server's certificate names (default: the host of --server)");
  group.callback([options, &group, &tls] {
    if (group.count_all() == 0) return;
    absl::StatusOr<Tls> loaded = Tls::Load(*options);
    if (!loaded.ok()) throw CLI::ValidationError(std::string(loaded.status().message()));
    tls = *std::move(loaded);
  });
}

}  // namespace gridsnip::command
