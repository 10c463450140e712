# Instruments the whole tree with Clang. The packages stay as GCC built them, without sanitizers.

if(GRIDSNIP_SANITIZER STREQUAL "address")
  set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # The fuzzers' counters too, so that one build serves them and the tests.
  add_compile_options(-fsanitize=fuzzer-no-link)
  add_compile_options(--include=${CMAKE_CURRENT_LIST_DIR}/plain_abseil.h)
elseif(GRIDSNIP_SANITIZER STREQUAL "thread")
  set(sanitize -fsanitize=thread)
  # These tests are small, and compiling them takes longer than running them.
  add_compile_options(-O0)
else()
  message(FATAL_ERROR "GRIDSNIP_SANITIZER is '${GRIDSNIP_SANITIZER}', not address or thread.")
endif()

# Since version 18, Clang gives some of Abseil's templates other symbols than GCC does.
add_compile_options(${sanitize} -fno-omit-frame-pointer -fclang-abi-compat=17)
add_link_options(${sanitize})

# Most targets take far longer to compile than to run. They are left unoptimised, and share one
# precompiled header.
function(gridsnip_compile_quickly folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  # These loop over pixels, in the product or in the tests' oracles.
  list(FILTER targets EXCLUDE REGEX "^gridsnip_(core|kernels|codecs|image_files|test_.*)$")
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "UTILITY")
      continue()
    endif()
    target_compile_options(${target} PRIVATE -O0 -fPIC)
    if(folder MATCHES "^${PROJECT_SOURCE_DIR}/tests/")
      target_compile_options(${target} PRIVATE
        -fno-sanitize-coverage=inline-8bit-counters,indirect-calls,pc-table,stack-depth,trace-cmp)
    endif()
    if(NOT target STREQUAL "common_headers")
      target_precompile_headers(${target} REUSE_FROM common_headers)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    gridsnip_compile_quickly(${inner})
  endforeach()
endfunction()

if(GRIDSNIP_SANITIZER STREQUAL "address")
  file(CONFIGURE OUTPUT common_headers.cc CONTENT "")
  add_library(common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cc)
  target_include_directories(common_headers SYSTEM PRIVATE ${CMAKE_PREFIX_PATH}/include)
  target_precompile_headers(common_headers PRIVATE
    <filesystem> <future> <random> <absl/log/check.h> <absl/status/statusor.h> <gmock/gmock.h>
    <google/protobuf/generated_message_tctable_impl.h> <google/protobuf/message.h> <grpcpp/grpcpp.h>)
  cmake_language(DEFER CALL gridsnip_compile_quickly ${PROJECT_SOURCE_DIR})
endif()
