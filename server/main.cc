#include <cstdint>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "gridsnip/server/open_device.h"
#include "gridsnip/server/options.h"
#include "gridsnip/server/serve.h"

int main(int argc, char** argv) {
  gridsnip::server::ServerOptions options;
  gridsnip::ServerLimits& limits = options.limits;

  CLI::App app("Cuts many callers' image regions in shared kernel launches.", "gridsnip-server");
  app.set_version_flag("--version", GRIDSNIP_VERSION);
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--listen", options.listen, "Port 0 takes a free one")->type_name("HOST:PORT");
  app.add_option("--device", options.device, "auto takes the GPU if there is one")
      ->type_name("auto|cpu|cuda[:N]");

  const auto add_limit = [&](const char* flag, int64_t& value, int64_t most, const char* help) {
    return app.add_option(flag, value, help)
        ->check(CLI::Range(int64_t{1}, most).description(""))
        ->group("LIMITS");
  };
  const auto add_bytes = [&](const char* flag, int64_t& value, int64_t most, const char* help) {
    add_limit(flag, value, most, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->type_name("BYTES");
  };
  constexpr int64_t kLargestMessage = 2'000'000'000;  // Protocol Buffers end at 2^31.
  constexpr int64_t kLargest = int64_t{1} << 50;      // Sums of these cannot overflow.
  add_bytes("--memory-bytes", limits.memory_bytes, kLargest,
            "Host memory for all requests, pixels and replies; takes units, as in 8GiB");
  add_bytes("--max-request-bytes", limits.max_request_bytes, kLargestMessage, "One request");
  add_bytes("--max-reply-bytes", limits.max_reply_bytes, kLargestMessage, "One reply's tensors");
  add_limit("--max-sources", limits.max_sources, INT32_MAX, "Source images in a request");
  add_limit("--max-regions", limits.max_regions, INT32_MAX, "Regions in a request");
  add_limit("--max-samples", limits.max_samples, kLargest,
            "Output values times the samples that each takes, in a request");
  add_limit("--max-multiply-adds", limits.max_multiply_adds, kLargest,
            "Outputs times taps times both numbers of channels, in a sparse convolution");
  add_limit("--max-decoded-pixels", limits.max_decoded_pixels, int64_t{1} << 32,
            "Height times width of a JPEG or PNG");
  add_limit("--unsized-reads", options.unsized_reads, 1 << 16,
            "Requests read at once from callers who declare no size");
  add_limit("--transfer-seconds", options.transfer_seconds, INT32_MAX,
            "Time for a caller to send its request, and to read its reply");
  CLI11_PARSE(app, argc, argv);

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  return gridsnip::server::Serve(options, gridsnip::server::OpenDevice);
}
