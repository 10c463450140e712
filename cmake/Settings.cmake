# Language, optimisation and output settings that hold for the whole tree.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "This is GCC ${CMAKE_CXX_COMPILER_VERSION}; set CXX to GCC 16 or later.")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
add_link_options(LINKER:--as-needed)
# A release build of Abseil lacks a destructor that its headers call without NDEBUG.
add_compile_definitions($<$<NOT:$<CONFIG:Release>>:NDEBUG>)

set(GRIDSNIP_SANITIZER "" CACHE STRING "address (with undefined behaviour and fuzzers) or thread")
if(GRIDSNIP_SANITIZER)
  include(Sanitizers)
endif()

if(GRIDSNIP_CUDA)
  if(NOT CMAKE_CUDA_ARCHITECTURES)
    # Machine code for every generation since Turing, and PTX for those still to come.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real 100-real 120)
  endif()
  set(CMAKE_CUDA_STANDARD 23)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  enable_language(CUDA)
  # Otherwise another version's runtime in a system folder would be found first.
  set(CUDAToolkit_ROOT ${CMAKE_CUDA_COMPILER_TOOLKIT_ROOT})
  find_package(CUDAToolkit 13.4 REQUIRED)
endif()

# Headers are included as "gridsnip/<folder>/<name>.h", in the tree as in an installation.
set(GRIDSNIP_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${GRIDSNIP_INCLUDE_DIR}/gridsnip)
foreach(folder client codecs core kernels proto server tests)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${GRIDSNIP_INCLUDE_DIR}/gridsnip/${folder} SYMBOLIC)
endforeach()
