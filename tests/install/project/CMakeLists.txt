cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES C CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(gridsnip GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(gridsnip)
else()
  find_package(gridsnip 0.1 REQUIRED)
endif()

add_executable(use use_${PART}.cc)
target_link_libraries(use PRIVATE gridsnip::${PART})
