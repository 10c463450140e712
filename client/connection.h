#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "gridsnip/client/channel.h"

namespace gridsnip::client {

// What a client shares with its copies, its calls and its resident tensors. Thread-safe.
class Connection {
 public:
  Connection(std::string_view address, const std::optional<Tls>& tls);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  // Gives its last releases a moment, so that a program that now ends leaves nothing behind.
  ~Connection();

  [[nodiscard]] const std::shared_ptr<Channel>& channel() const { return channel_; }

  // In the background. Handles that come while one such call is under way share the next.
  void Release(std::string handle);

 private:
  class Releases;

  const std::shared_ptr<Channel> channel_;
  const std::shared_ptr<Releases> releases_;
};

}  // namespace gridsnip::client
