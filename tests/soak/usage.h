#pragma once

#include <iosfwd>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "gridsnip/tests/e2e/server_process.h"

namespace gridsnip::soak {

// What a server takes from its machine, over time.
class Usage {
 public:
  Usage(const testing::ServerProcess& server, bool on_gpu);

  void Sample();
  void PrintLatest(std::ostream& out) const;
  // Prints each measure's trend, and fails unless all are flat.
  absl::Status Judge(std::ostream& out) const;

 private:
  struct Measure {
    std::string_view name;
    double (*read)(const testing::ServerProcess&);
    // How far it moves with the calls that happen to be in flight.
    double noise;
    std::vector<double> samples;
  };

  const testing::ServerProcess& server_;
  std::vector<Measure> measures_;
};

}  // namespace gridsnip::soak
