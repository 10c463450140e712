#include "gridsnip/proto/convert.h"

namespace gridsnip::proto {

void Write(const ServerInfo& info, v1::GetInfoResponse& message) {
  message.set_version(info.version);
  message.set_device(info.device);
  message.set_jpeg_decoder(info.jpeg_decoder);
  message.set_shared_memory_socket(info.shared_memory_socket);
  v1::Limits& limits = *message.mutable_limits();
  limits.set_max_request_bytes(info.limits.max_request_bytes);
  limits.set_max_reply_bytes(info.limits.max_reply_bytes);
  limits.set_max_sources(info.limits.max_sources);
  limits.set_max_regions(info.limits.max_regions);
  limits.set_max_samples(info.limits.max_samples);
  limits.set_max_multiply_adds(info.limits.max_multiply_adds);
  limits.set_max_decoded_pixels(info.limits.max_decoded_pixels);
  limits.set_memory_bytes(info.limits.memory_bytes);
  limits.set_resident_bytes(info.limits.resident_bytes);
  limits.set_resident_seconds(info.limits.resident_seconds);
  limits.set_shared_bytes(info.limits.shared_bytes);
  v1::Counters& counters = *message.mutable_counters();
  counters.set_requests(info.counters.requests);
  counters.set_refusals(info.counters.refusals);
  counters.set_abandoned(info.counters.abandoned);
  counters.set_launched_requests(info.counters.launched_requests);
  counters.set_launches(info.counters.launches);
  counters.set_largest_batch(info.counters.largest_batch);
  counters.set_bytes_in_use(info.counters.bytes_in_use);
  counters.set_pooled_bytes(info.counters.pooled_bytes);
  counters.set_queued(info.counters.queued);
  counters.set_resident_tensors(info.counters.resident_tensors);
  counters.set_resident_bytes_in_use(info.counters.resident_bytes_in_use);
  counters.set_shared_bytes_in_use(info.counters.shared_bytes_in_use);
}

ServerInfo Read(const v1::GetInfoResponse& message) {
  const v1::Limits& limits = message.limits();
  const v1::Counters& counters = message.counters();
  return {.version = std::string(message.version()),
          .device = std::string(message.device()),
          .limits = {.max_request_bytes = limits.max_request_bytes(),
                     .max_reply_bytes = limits.max_reply_bytes(),
                     .max_sources = limits.max_sources(),
                     .max_regions = limits.max_regions(),
                     .max_samples = limits.max_samples(),
                     .max_multiply_adds = limits.max_multiply_adds(),
                     .max_decoded_pixels = limits.max_decoded_pixels(),
                     .memory_bytes = limits.memory_bytes(),
                     .resident_bytes = limits.resident_bytes(),
                     .resident_seconds = limits.resident_seconds(),
                     .shared_bytes = limits.shared_bytes()},
          .counters = {.requests = counters.requests(),
                       .refusals = counters.refusals(),
                       .abandoned = counters.abandoned(),
                       .launched_requests = counters.launched_requests(),
                       .launches = counters.launches(),
                       .largest_batch = counters.largest_batch(),
                       .bytes_in_use = counters.bytes_in_use(),
                       .pooled_bytes = counters.pooled_bytes(),
                       .queued = counters.queued(),
                       .resident_tensors = counters.resident_tensors(),
                       .resident_bytes_in_use = counters.resident_bytes_in_use(),
                       .shared_bytes_in_use = counters.shared_bytes_in_use()},
          .jpeg_decoder = std::string(message.jpeg_decoder()),
          .shared_memory_socket = std::string(message.shared_memory_socket())};
}

}  // namespace gridsnip::proto
