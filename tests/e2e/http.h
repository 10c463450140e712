#pragma once

#include <string>
#include <string_view>

namespace gridsnip::testing {

struct Page {
  int status = 0;
  std::string body;
};

// Asks port `port` of 127.0.0.1. The status is 0 when nothing answers.
Page Get(int port, std::string_view path);

// The port that a server's output names for its metrics.
int MetricsPort(std::string_view output);

// The value of a series, given with its labels as on the page. NaN when there is none.
double ValueOf(std::string_view metrics, std::string_view series);

}  // namespace gridsnip::testing
