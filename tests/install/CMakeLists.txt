add_test(NAME Install.AnOutsideProjectUsesEachPart
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} kernels
          "$<$<BOOL:${GRIDSNIP_SERVICE}>:client;fetched>" $<$<BOOL:${GRIDSNIP_TORCH}>:torch>
  COMMAND_EXPAND_LISTS)

# The outside project gets this build's tools and packages, and nothing else of it.
file(CONFIGURE OUTPUT tools.cmake CONTENT [[
set(CMAKE_GENERATOR "@CMAKE_GENERATOR@" CACHE INTERNAL "")
set(CMAKE_MAKE_PROGRAM "@CMAKE_MAKE_PROGRAM@" CACHE FILEPATH "")
set(CMAKE_C_COMPILER "@CMAKE_C_COMPILER@" CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER "@CMAKE_CXX_COMPILER@" CACHE FILEPATH "")
set(CMAKE_PREFIX_PATH "@CMAKE_PREFIX_PATH@" CACHE PATH "")
set(CUDAToolkit_ROOT "@CUDAToolkit_BIN_DIR@/.." CACHE PATH "")
set(Libtorch_ROOT "@Libtorch_ROOT@" CACHE PATH "")
]] @ONLY)
set_tests_properties(Install.AnOutsideProjectUsesEachPart
  PROPERTIES ENVIRONMENT "CMAKE=${CMAKE_COMMAND};CPACK=${CMAKE_CPACK_COMMAND}" TIMEOUT 900)
