find_package(CLI11 2.6 CONFIG REQUIRED)
find_package(hdr_histogram CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

gridsnip_library(load
  SOURCES closed_loop.cc measurement.cc report.cc scenario.cc
  PUBLIC gridsnip::client
  PRIVATE gridsnip::codecs absl::str_format hdr_histogram::hdr_histogram nlohmann_json::nlohmann_json)

add_executable(gridsnip-load main.cc)
target_link_libraries(gridsnip-load PRIVATE gridsnip::load CLI11::CLI11)
