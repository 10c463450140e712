cmake_minimum_required(VERSION 4.4)
project(outside LANGUAGES C CXX)

add_executable(my_program use_${PART}.cc)

# The first two are the examples of docs/building.md.
if(REPOSITORY_URL)
  include(FetchContent)
  FetchContent_Declare(gridsnip GIT_REPOSITORY ${REPOSITORY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gridsnip)
  target_link_libraries(my_program PRIVATE gridsnip::client)
elseif(PART STREQUAL "client")
  find_package(gridsnip REQUIRED COMPONENTS client)
  target_link_libraries(my_program PRIVATE gridsnip::client)
else()
  find_package(gridsnip 0.1 REQUIRED)
  target_link_libraries(my_program PRIVATE gridsnip::${PART})
endif()
