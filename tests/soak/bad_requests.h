#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "gridsnip/client/client.h"

namespace gridsnip::soak {

// Sends the bad request that `seed` picks, through `client` or on a new connection to `address`.
// Fails unless it is refused with the documented status.
absl::Status SendBadRequest(const Client& client, const std::string& address, uint32_t seed);

}  // namespace gridsnip::soak
