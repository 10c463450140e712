gridsnip_library(client
  SOURCES client.cc layout.cc
  PUBLIC gridsnip::core absl::any_invocable absl::synchronization absl::time
  PRIVATE gridsnip::proto)

add_subdirectory(command)
add_subdirectory(load)
