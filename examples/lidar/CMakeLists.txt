# Builds with gridsnip's tests, or alone against an installed gridsnip.
cmake_minimum_required(VERSION 4.4)
project(gridsnip_lidar LANGUAGES C CXX)

if(NOT TARGET gridsnip::client)
  find_package(gridsnip REQUIRED)
endif()

add_library(lidar STATIC backbone.cc sweep.cc voxels.cc)
target_include_directories(lidar PUBLIC .)
target_link_libraries(lidar PUBLIC gridsnip::client)

add_executable(lidar-example main.cc)
target_link_libraries(lidar-example PRIVATE lidar)
