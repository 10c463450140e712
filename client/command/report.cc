#include "gridsnip/client/command/report.h"

#include <cstdio>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "gridsnip/core/names.h"

namespace gridsnip::command {

std::string Counted(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string_view RegionNoun(RegionKind kind) {
  return kind == RegionKind::kPoints ? "point" : "region";
}

void ReportCall(std::string_view action, int64_t count, std::string_view noun,
                const CallStats& stats, absl::Duration elapsed) {
  absl::PrintF(
      "%s %s on %s in %.1f ms (server: %.1f ms preparing, %.1f ms queued, %.1f ms running)\n",
      action, Counted(count, noun), Printable(stats.device), ToDoubleMilliseconds(elapsed),
      ToDoubleMilliseconds(stats.prepare), ToDoubleMilliseconds(stats.queue),
      ToDoubleMilliseconds(stats.run));
}

void ReportArrays(const std::vector<Path>& paths, const std::vector<Tensor>& arrays) {
  for (size_t i = 0; i < paths.size(); ++i) {
    absl::PrintF("Wrote %s: %s %s\n", Printable(paths[i].native()), Name(arrays[i].type),
                 ShapeText(arrays[i].shape));
  }
}

std::string DegenerateWarning(const std::vector<int64_t>& regions) {
  return absl::StrFormat(
      "warning: degenerate regions, counted from 0, hold the fill value: %s. A "
      "quad must be convex with its corners in order, and a matrix invertible",
      absl::StrJoin(regions, ", "));
}

void ReportDegenerate(const std::vector<int64_t>& regions) {
  if (!regions.empty()) absl::FPrintF(stderr, "gridsnip: %s\n", DegenerateWarning(regions));
}

void ReportInfo(std::string_view address, const ServerInfo& info) {
  absl::PrintF("gridsnip-server %s at %s, on %s\n", Printable(info.version), Printable(address),
               Printable(info.device));
  absl::PrintF("JPEG decoder: %s\n", Printable(info.jpeg_decoder));
  absl::PrintF("Shared-memory socket: %s\n",
               info.shared_memory_socket.empty() ? "none" : Printable(info.shared_memory_socket));
  const auto row = [](std::string_view name, int64_t value) {
    absl::PrintF("  %-22s %14d\n", name, value);
  };
  absl::PrintF("Limits\n");
  row("--max-request-bytes", info.limits.max_request_bytes);
  row("--max-reply-bytes", info.limits.max_reply_bytes);
  row("--max-sources", info.limits.max_sources);
  row("--max-regions", info.limits.max_regions);
  row("--max-samples", info.limits.max_samples);
  row("--max-multiply-adds", info.limits.max_multiply_adds);
  row("--max-decoded-pixels", info.limits.max_decoded_pixels);
  row("--memory-bytes", info.limits.memory_bytes);
  row("--resident-bytes", info.limits.resident_bytes);
  row("--resident-seconds", info.limits.resident_seconds);
  row("--shared-bytes", info.limits.shared_bytes);
  absl::PrintF("Counters\n");
  row("requests", info.counters.requests);
  row("refusals", info.counters.refusals);
  row("abandoned", info.counters.abandoned);
  row("launched requests", info.counters.launched_requests);
  row("launches", info.counters.launches);
  row("largest batch", info.counters.largest_batch);
  row("bytes in use", info.counters.bytes_in_use);
  row("pooled bytes", info.counters.pooled_bytes);
  row("queued", info.counters.queued);
  row("resident tensors", info.counters.resident_tensors);
  row("resident bytes in use", info.counters.resident_bytes_in_use);
  row("shared bytes in use", info.counters.shared_bytes_in_use);
}

}  // namespace gridsnip::command
