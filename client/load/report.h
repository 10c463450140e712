#pragma once

#include <string>
#include <vector>

#include "gridsnip/client/load/measurement.h"

namespace gridsnip::load {

// Each ends in a newline.
std::string TableHeader();
std::string TableRow(const Measurement& measurement);

// An array with an object for each, whose keys are the names of its fields.
std::string ToJson(const std::vector<Measurement>& measurements);

}  // namespace gridsnip::load
