gridsnip_test(load
  SOURCES load_test.cc
  LINK gridsnip::load gridsnip::server_process gridsnip::workspace)
add_dependencies(load_test gridsnip-load gridsnip-server)
