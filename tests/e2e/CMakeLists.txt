gridsnip_library(server_process
  SOURCES server_process.cc
  PUBLIC gridsnip::test_support
  PRIVATE absl::time)
add_dependencies(gridsnip_server_process gridsnip-server)

gridsnip_library(test_calls
  SOURCES raw_call.cc requests.cc
  PUBLIC gridsnip::client gridsnip::codecs gridsnip::test_support
  PRIVATE gridsnip::proto)

gridsnip_test(e2e
  SOURCES process_test.cc sample_backward_test.cc sample_test.cc traffic_test.cc
  LINK gridsnip::server_process gridsnip::test_calls)
