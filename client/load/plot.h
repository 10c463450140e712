#pragma once

#include <string>

#include "gridsnip/client/load/measurement.h"

namespace gridsnip::load {

// An SVG of p50 and p99 against throughput, with a panel for each scenario.
std::string ToSvg(const Results& results);

}  // namespace gridsnip::load
