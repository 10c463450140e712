gridsnip_library(client
  SOURCES batch_norm.cc call.cc channel.cc client.cc connection.cc layout.cc mapping.cc resident.cc
          rounding.cc sample_stream.cc shared_buffer.cc stream_session.cc tls.cc
  PUBLIC gridsnip::core absl::any_invocable absl::synchronization absl::time
  PRIVATE gridsnip::proto absl::flat_hash_map absl::random_random)

if(GRIDSNIP_SERVICE)
  add_subdirectory(command)
  add_subdirectory(load)
endif()
