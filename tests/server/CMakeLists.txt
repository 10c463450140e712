gridsnip_test(server_parts
  SOURCES batch_queue_test.cc memory_test.cc
  LINK gridsnip::server_batching gridsnip::server_memory)

gridsnip_test(server
  SOURCES server_test.cc
  LINK gridsnip::server gridsnip::test_calls)
