gridsnip_test(load
  SOURCES load_test.cc parts_test.cc
  LINK gridsnip::codecs gridsnip::load gridsnip::proto gridsnip::server_process gridsnip::workspace)
add_dependencies(load_test gridsnip-load gridsnip-server)
