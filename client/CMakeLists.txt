gridsnip_library(client
  SOURCES batch_norm.cc client.cc layout.cc rounding.cc
  PUBLIC gridsnip::core absl::any_invocable absl::synchronization absl::time
  PRIVATE gridsnip::proto)

add_subdirectory(command)
add_subdirectory(load)
