gridsnip_test(server_parts
  SOURCES batch_queue_test.cc memory_test.cc store_test.cc
  LINK gridsnip::server_batching gridsnip::server_memory gridsnip::server_store)

gridsnip_test(server
  SOURCES in_flight_test.cc server_test.cc
  LINK gridsnip::server gridsnip::test_calls gridsnip::workspace)
