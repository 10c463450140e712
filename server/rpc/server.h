#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "gridsnip/server/engine/device.h"
#include "gridsnip/server/options.h"

namespace gridsnip::server {

// The gRPC service, with health and reflection, over one device.
class Server {
 public:
  // Returns once it listens. If the device is lost, health turns to not serving, and then
  // `on_fatal` is called on one of the server's threads.
  static absl::StatusOr<std::unique_ptr<Server>> Start(
      ServerOptions options, std::unique_ptr<Device> device,
      std::function<void(const absl::Status&)> on_fatal);

  // Takes no more calls, gives those that are in --drain-seconds, and cancels the rest.
  virtual ~Server() = default;

  // The first that it listens on, with the chosen port in place of 0.
  [[nodiscard]] virtual const std::string& address() const = 0;
};

}  // namespace gridsnip::server
