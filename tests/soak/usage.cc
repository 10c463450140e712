#include "gridsnip/tests/soak/usage.h"

#include <cstdio>
#include <filesystem>
#include <iterator>
#include <ostream>

#include "absl/flags/flag.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gridsnip/tests/soak/trend.h"

ABSL_FLAG(double, resident_noise, 16, "MiB by which resident memory may rise, beyond 5%");

namespace gridsnip::soak {
namespace {

using testing::ServerProcess;

double ResidentMebibytes(const ServerProcess& server) { return server.ResidentBytes() / 0x1p20; }

double Entries(const ServerProcess& server, std::string_view folder) {
  std::error_code exited;
  return std::ranges::distance(std::filesystem::directory_iterator(
      absl::StrCat("/proc/", server.pid(), "/", folder), exited));
}

// Of whole cards, since inside a container the driver does not say which process has what.
double GpuMebibytes(const ServerProcess& /*server*/) {
  // NOLINTNEXTLINE(bugprone-command-processor)
  FILE* output = popen("nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits", "re");
  PCHECK(output != nullptr);
  double total = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  for (double card = 0; std::fscanf(output, "%lf", &card) == 1;) total += card;
  CHECK(pclose(output) == 0 && total > 0) << "nvidia-smi did not give the GPU's memory";
  return total;
}

}  // namespace

Usage::Usage(const ServerProcess& server, bool on_gpu)
    : server_(server),
      measures_{{"resident MiB", ResidentMebibytes, absl::GetFlag(FLAGS_resident_noise)},
                {"descriptors", [](const ServerProcess& s) { return Entries(s, "fd"); }, 24},
                {"threads", [](const ServerProcess& s) { return Entries(s, "task"); }, 8}} {
  if (on_gpu) measures_.push_back({"GPU MiB", GpuMebibytes, 32});
}

void Usage::Sample() {
  for (Measure& measure : measures_) measure.samples.push_back(measure.read(server_));
}

void Usage::PrintLatest(std::ostream& out) const {
  for (const Measure& measure : measures_) {
    out << absl::StrFormat("%6.0f %s", measure.samples.back(), measure.name);
  }
  out << '\n' << std::flush;
}

absl::Status Usage::Judge(std::ostream& out) const {
  absl::Status status;
  out << absl::StrFormat("\n%-14s%14s%14s%14s\n", "", "middle third", "last third", "peak");
  for (const Measure& measure : measures_) {
    const Trend trend = Trend::Of(measure.samples);
    out << absl::StrFormat("%-14s%14.1f%14.1f%14.1f\n", measure.name, trend.middle, trend.last,
                           trend.peak);
    if (!trend.IsFlat(measure.noise)) {
      status.Update(absl::InternalError(absl::StrCat("not flat: ", measure.name)));
    }
  }
  return status;
}

}  // namespace gridsnip::soak
