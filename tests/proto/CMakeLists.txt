gridsnip_test(proto
  SOURCES convert_test.cc
  LINK gridsnip::proto)
