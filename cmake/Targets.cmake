# gridsnip_library(<name> [SHARED] SOURCES ... PUBLIC ... PRIVATE ...) defines gridsnip::<name>.
function(gridsnip_library name)
  cmake_parse_arguments(arg SHARED "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  set(kind STATIC)
  if(arg_SHARED)
    set(kind SHARED)
  endif()
  add_library(gridsnip_${name} ${kind} ${arg_SOURCES})
  add_library(gridsnip::${name} ALIAS gridsnip_${name})
  set_target_properties(gridsnip_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(gridsnip_${name} PUBLIC cxx_std_23)
  target_include_directories(gridsnip_${name} PUBLIC $<BUILD_INTERFACE:${GRIDSNIP_INCLUDE_DIR}>)
  target_link_libraries(gridsnip_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# gridsnip_test(<name> SOURCES ... LINK ... [PROPERTIES ...]) builds bin/<name>_test and lists its
# cases with CTest.
function(gridsnip_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK;PROPERTIES" ${ARGN})
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LINK} gridsnip::test_support GTest::gmock_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 300 ${arg_PROPERTIES})
endfunction()
