gridsnip_test(server_parts
  SOURCES batch_queue_test.cc memory_test.cc store_test.cc
  LINK gridsnip::server_batching gridsnip::server_memory gridsnip::server_store)

# It compiles the engine itself, so that it needs no kernels, which are slow to instrument.
gridsnip_test(engine
  SOURCES engine_test.cc ${PROJECT_SOURCE_DIR}/server/engine/engine.cc
  LINK gridsnip::server_batching gridsnip::server_memory absl::log)

if(GRIDSNIP_SANITIZER STREQUAL "thread")
  add_library(visible_mutex OBJECT visible_mutex.cc)
  target_link_libraries(visible_mutex PRIVATE absl::synchronization)
  set(timeout NS0_24synchronization_internal13KernelTimeoutE)
  set(names LOCK UNLOCK AWAIT WAIT)
  set(members 5Mutex4lockEv 5Mutex6unlockEv 5Mutex11AwaitCommonERKNS0_9ConditionE${timeout}
              7CondVar10WaitCommonEPNS0_5MutexE${timeout})
  foreach(name member IN ZIP_LISTS names members)
    set(symbol _ZN4absl12lts_${absl_VERSION}${member})
    target_compile_definitions(visible_mutex PRIVATE GRIDSNIP_${name}="${symbol}")
    target_link_options(visible_mutex INTERFACE LINKER:--wrap=${symbol})
  endforeach()
  target_link_libraries(engine_test PRIVATE visible_mutex)
  target_link_libraries(server_parts_test PRIVATE visible_mutex)
endif()

gridsnip_test(server
  SOURCES fairness_test.cc in_flight_test.cc limits_test.cc lost_device_test.cc server_test.cc
  LINK gridsnip::server gridsnip::server_process gridsnip::test_calls gridsnip::workspace)
