gridsnip_library(server_process
  SOURCES server_process.cc
  PUBLIC gridsnip::test_support
  PRIVATE absl::time)
add_dependencies(gridsnip_server_process gridsnip-server)

gridsnip_library(test_calls
  SOURCES dense_conv.cc http.cc raw_buffer.cc raw_call.cc requests.cc tcp_relay.cc
  PUBLIC gridsnip::client gridsnip::codecs gridsnip::proto gridsnip::test_support)

gridsnip_test(e2e
  SOURCES lidar_test.cc process_test.cc ragged_test.cc sample_backward_test.cc sample_test.cc
          sparse_test.cc traffic_test.cc
  LINK gridsnip::server_process gridsnip::test_calls gridsnip::workspace lidar)
add_dependencies(e2e_test lidar-example)

gridsnip_test(transport
  SOURCES jpeg_test.cc places_test.cc resident_test.cc shared_buffer_test.cc stream_test.cc
          unix_socket_test.cc
  LINK gridsnip::image_files gridsnip::server_process gridsnip::test_calls gridsnip::workspace)

gridsnip_test(operating
  SOURCES metrics_test.cc overload_test.cc reused_memory_test.cc tls_test.cc
  LINK gridsnip::server_process gridsnip::test_calls gridsnip::workspace)
add_dependencies(operating_test gridsnip gridsnip-load)

gridsnip_test(full_gpu
  SOURCES full_gpu_test.cc
  LINK gridsnip::server_process gridsnip::test_calls
  PROPERTIES RUN_SERIAL ON)
