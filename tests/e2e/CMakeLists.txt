gridsnip_library(server_process
  SOURCES server_process.cc
  PUBLIC gridsnip::test_support
  PRIVATE absl::time)
