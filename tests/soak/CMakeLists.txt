gridsnip_library(soak_trend
  SOURCES trend.cc
  PUBLIC absl::span)

gridsnip_test(trend
  SOURCES trend_test.cc
  LINK gridsnip::soak_trend)

add_executable(gridsnip-soak bad_requests.cc main.cc session.cc usage.cc)
target_link_libraries(gridsnip-soak
  PRIVATE gridsnip::load gridsnip::server_process gridsnip::soak_trend gridsnip::test_calls
          gridsnip::workspace absl::flags absl::flags_parse absl::str_format)

# In so short a run the heap is still settling.
add_test(NAME Soak.ShortForm COMMAND gridsnip-soak --seconds 30 --resident_noise 48)
# AddressSanitizer holds freed memory back, which would look like growth until 256 MB are reached.
set_tests_properties(Soak.ShortForm PROPERTIES
  TIMEOUT 300 ENVIRONMENT_MODIFICATION "ASAN_OPTIONS=path_list_append:quarantine_size_mb=4")
