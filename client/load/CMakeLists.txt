find_package(CLI11 2.6 CONFIG REQUIRED)
find_package(hdr_histogram CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

gridsnip_library(load
  SOURCES
    array_problems.cc caller.cc crop_problem.cc driver.cc exchange.cc pictures.cc plot.cc problem.cc
    report.cc scenario.cc search.cc sender.cc sweep.cc tally.cc
  PUBLIC gridsnip::client
  PRIVATE gridsnip::codecs gridsnip::command gridsnip::proto absl::overload absl::str_format
          hdr_histogram::hdr_histogram nlohmann_json::nlohmann_json)

add_executable(gridsnip-load main.cc)
target_link_libraries(gridsnip-load PRIVATE gridsnip::load CLI11::CLI11)
# Optimising CLI11 is slow, and gains nothing.
target_compile_options(gridsnip-load PRIVATE -O0)
