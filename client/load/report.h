#pragma once

#include <string>

#include "gridsnip/client/load/measurement.h"

namespace gridsnip::load {

// Each ends in a newline. The header describes the scenario of its first row.
std::string TableHeader(const Measurement& first);
std::string TableRow(const Measurement& run);
std::string SearchLine(const SearchResult& search);

// The keys are the names of the fields.
std::string ToJson(const Results& results);

}  // namespace gridsnip::load
