cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES C CXX)

find_package(gridsnip 0.1 REQUIRED)

add_executable(use use_${PART}.cc)
target_link_libraries(use PRIVATE gridsnip::${PART})
