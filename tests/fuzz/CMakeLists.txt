find_package(hwy CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

set(GRIDSNIP_FUZZ_SECONDS 600 CACHE STRING "How long the target `fuzz` runs each fuzzer")

gridsnip_library(fuzzer
  SOURCES fuzzer.cc
  PUBLIC gridsnip::core absl::check)
add_custom_target(fuzz)

# gridsnip_fuzzer(<name> RUNS <n> SOURCES ... LINK ...) builds bin/<name>_fuzzer. CTest runs it <n>
# times from a fixed seed. The target fuzz_<name> runs it for long, and keeps its corpus.
function(gridsnip_fuzzer name)
  cmake_parse_arguments(arg "" RUNS "SOURCES;LINK" ${ARGN})
  add_executable(${name}_fuzzer ${arg_SOURCES})
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_LINK} gridsnip::fuzzer)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)

  set(flags -max_len=4096 -timeout=30 -malloc_limit_mb=256 -print_funcs=0 -artifact_prefix=${name}-)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}-short)
  add_test(NAME Fuzz.${name} COMMAND ${name}_fuzzer ${name}-short ${flags} -seed=1 -runs=${arg_RUNS})
  add_custom_target(fuzz_${name} USES_TERMINAL
    COMMAND ${name}_fuzzer ${name} ${flags} -max_total_time=${GRIDSNIP_FUZZ_SECONDS})
  add_dependencies(fuzz fuzz_${name})
endfunction()

gridsnip_fuzzer(image RUNS 20000
  SOURCES image_fuzzer.cc
  LINK gridsnip::codecs gridsnip::image_files ZLIB::ZLIB)

gridsnip_fuzzer(npy RUNS 100000
  SOURCES npy_fuzzer.cc
  LINK gridsnip::codecs)

gridsnip_fuzzer(text RUNS 10000
  SOURCES text_fuzzer.cc
  LINK gridsnip::command absl::str_format)

gridsnip_fuzzer(request RUNS 15000
  SOURCES mutate_message.cc request_fuzzer.cc request_seeds.cc
  LINK gridsnip::server gridsnip::test_calls hwy::hwy TBB::tbb)
