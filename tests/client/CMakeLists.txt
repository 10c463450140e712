gridsnip_test(client
  SOURCES batch_norm_test.cc client_test.cc wire_test.cc
  LINK gridsnip::server_process gridsnip::test_calls)

if(GRIDSNIP_TORCH)
  gridsnip_test(client_torch
    SOURCES torch_test.cc
    LINK gridsnip::client gridsnip::server_process Libtorch::cpu)
endif()

add_subdirectory(command)
add_subdirectory(load)
