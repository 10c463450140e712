#pragma once

#include <string>

#include "gridsnip/server/rpc/certificates.h"
#include "gridsnip/server/rpc/resources.h"

namespace gridsnip::server {

// In Prometheus' text format. No name or label comes from a caller. `certificates` may be null.
std::string MetricsPage(const Resources& resources, bool serving, const Certificates* certificates);

}  // namespace gridsnip::server
