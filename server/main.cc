#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "gridsnip/core/names.h"
#include "gridsnip/server/open_device.h"
#include "gridsnip/server/options.h"
#include "gridsnip/server/serve.h"

int main(int argc, char** argv) {
  gridsnip::server::ServerOptions options;
  gridsnip::ServerLimits& limits = options.limits;

  CLI::App app("Cuts many callers' image regions in shared kernel launches.", "gridsnip-server");
  app.set_version_flag("--version", GRIDSNIP_VERSION);
  app.option_defaults()->always_capture_default()->take_last();
  app.add_option("--listen", options.listen, "Port 0 takes a free one; may be given several times")
      ->take_all()
      ->default_str(options.listen[0])
      ->type_name("HOST:PORT|unix:PATH");
  app.add_option("--shared-memory-socket", options.shared_memory_socket,
                 "Hands out shared buffers at this socket, to those who may open it")
      ->type_name("PATH")
      // Clients are told this path, and may have another working directory.
      ->transform([](const std::string& path) {
        return path.empty() ? path : std::filesystem::absolute(path).string();
      });
  app.add_option("--metrics-listen", options.metrics_listen,
                 "Serves /metrics and /healthz over plain HTTP")
      ->type_name("HOST:PORT");
  app.add_option("--device", options.device, "auto takes the GPU if there is one")
      ->type_name("auto|cpu|cuda[:N]");
  constexpr auto kBackends = EnumNames(gridsnip::server::JpegBackend{});
  app.add_option_function<std::string>(
         "--jpeg-decoder",
         [&](const std::string& name) {
           options.jpeg_decoder =
               *gridsnip::ParseName<gridsnip::server::JpegBackend>("--jpeg-decoder", name);
         },
         "On a GPU; auto takes its JPEG hardware if it has that, else cuda")
      ->check(CLI::IsMember(std::vector<std::string>(kBackends.begin(), kBackends.end()))
                  .description(""))
      ->default_str("auto")
      ->type_name("auto|cuda|cpu");

  const auto add_pem = [&](const char* flag, std::string& path, const char* help) {
    // An unset variable in a script must not turn a check off.
    app.add_option(flag, path, help)
        ->check([](const std::string& given) { return given.empty() ? "the path is empty" : ""; })
        ->type_name("FILE")
        ->group("TLS");
  };
  add_pem("--tls-certificate", options.tls.certificate,
          "The server's certificate chain, as PEM. All three files are reloaded when they change");
  add_pem("--tls-key", options.tls.key, "Its private key");
  add_pem("--tls-client-ca", options.tls.client_ca,
          "Admits only clients whose certificate one of these has signed");
  app.add_flag("--allow-plaintext", options.allow_plaintext, "Listens beyond loopback without TLS")
      ->group("TLS");

  const auto add_limit = [&](const char* flag, int64_t& value, int64_t most, const char* help) {
    return app.add_option(flag, value, help)
        ->check(CLI::Range(int64_t{1}, most).description(""))
        ->group("LIMITS");
  };
  const auto add_bytes = [&](const char* flag, int64_t& value, int64_t most, const char* help) {
    return add_limit(flag, value, most, help)
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
        ->type_name("BYTES");
  };
  constexpr int64_t kLargestMessage = 2'000'000'000;  // Protocol Buffers end at 2^31.
  constexpr int64_t kLargest = int64_t{1} << 50;      // Sums of these cannot overflow.
  add_bytes("--memory-bytes", limits.memory_bytes, kLargest,
            "Host memory for all requests, pixels and replies; takes units, as in 8GiB")
      ->default_str("auto");
  add_bytes("--resident-bytes", limits.resident_bytes, kLargest, "All resident tensors")
      ->default_str("auto");
  add_limit("--resident-seconds", limits.resident_seconds, INT32_MAX,
            "Time after its last use at which a resident tensor expires");
  add_bytes("--shared-bytes", limits.shared_bytes, kLargest, "All shared buffers")
      ->default_str("auto");
  add_limit("--max-batch", options.max_batch, INT32_MAX,
            "Requests in a launch; 1 turns batching off");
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
            "Requests read at once from callers who declare no size")
      ->default_str("auto");
  add_bytes("--window-bytes", options.window_bytes, 1 << 30,
            "What a call may send before it is admitted; raise it for distant callers");
  add_limit("--stall-seconds", options.stall_seconds, INT32_MAX,
            "Time without a finished launch after which a busy device counts as lost");
  add_limit("--drain-seconds", options.drain_seconds, INT32_MAX,
            "Time for accepted calls to finish after SIGTERM");
  add_limit("--transfer-seconds", options.transfer_seconds, INT32_MAX,
            "Time for a caller to send its request, and to read its reply");
  CLI11_PARSE(app, argc, argv);

  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  return gridsnip::server::Serve(options, gridsnip::server::OpenDevice);
}
