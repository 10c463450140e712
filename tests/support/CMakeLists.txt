gridsnip_library(test_support
  SOURCES reference.cc test_data.cc
  PUBLIC gridsnip::core GTest::gmock nlohmann_json::nlohmann_json)
