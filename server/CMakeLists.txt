find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(TBB 2022.1 CONFIG REQUIRED)
# Its CMake package would add TLS and compression.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

add_compile_definitions(GRIDSNIP_VERSION="${PROJECT_VERSION}")

gridsnip_library(server_memory
  SOURCES memory/allowance.cc memory/budget.cc memory/buffer_pool.cc memory/host.cc
  PUBLIC gridsnip::core absl::any_invocable absl::btree absl::synchronization)

gridsnip_library(server_batching
  SOURCES batching/batch_queue.cc
  PUBLIC absl::time)

gridsnip_library(server_store
  SOURCES store/store.cc
  PUBLIC gridsnip::server_memory absl::check absl::flat_hash_map absl::time)

gridsnip_library(server_engine
  SOURCES engine/cpu_device.cc engine/engine.cc
  PUBLIC gridsnip::codecs gridsnip::kernels gridsnip::server_batching gridsnip::server_memory
         absl::log)
if(GRIDSNIP_CUDA)
  target_sources(gridsnip_server_engine PRIVATE engine/cuda_device.cc engine/nvjpeg_decoder.cc)
  target_link_libraries(gridsnip_server_engine PRIVATE CUDA::nvjpeg TBB::tbb)
else()
  target_sources(gridsnip_server_engine PRIVATE engine/no_cuda_device.cc)
endif()

gridsnip_library(server_operations
  SOURCES operations/build_rulebook.cc operations/copy.cc operations/int32.cc
          operations/ragged_to_dense.cc
          operations/sample.cc operations/sample_backward.cc operations/sample_call.cc
          operations/sources.cc operations/sparse_conv.cc operations/staging.cc
          operations/voxel_call.cc
  PUBLIC gridsnip::server_engine gridsnip::server_store)

gridsnip_library(server
  SOURCES address.cc budgets.cc metrics/http_server.cc metrics/request_metrics.cc open_device.cc
          rpc/admission.cc rpc/call.cc rpc/callers.cc rpc/caretaker.cc rpc/certificates.cc
          rpc/control_service.cc rpc/delivery.cc rpc/exchange.cc rpc/methods.cc
          rpc/metrics_page.cc rpc/parse.cc rpc/places.cc rpc/server.cc rpc/stream.cc
          rpc/transport.cc serve.cc shared/buffer_server.cc shared/socket_path.cc
  PUBLIC gridsnip::server_operations prometheus-cpp::core
  PRIVATE gridsnip::proto absl::flat_hash_set absl::random_random gRPC::grpc++_reflection
          OpenSSL::Crypto TBB::tbb)
# For the workers' leave policy.
target_compile_definitions(gridsnip_server PUBLIC TBB_PREVIEW_PARALLEL_PHASE=1)
target_include_directories(gridsnip_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
# gRPC allocates on one thread and frees on another, for which glibc's malloc is slow. A sanitizer
# brings its own.
if(NOT GRIDSNIP_SANITIZER)
  find_library(TCMALLOC_LIBRARY tcmalloc_minimal REQUIRED)
  target_link_libraries(gridsnip_server PRIVATE ${TCMALLOC_LIBRARY})
  set_source_files_properties(rpc/caretaker.cc PROPERTIES COMPILE_DEFINITIONS GRIDSNIP_HAS_TCMALLOC)
endif()
# All of cpp-httplib is compiled here, for a few requests a minute.
set_source_files_properties(metrics/http_server.cc PROPERTIES COMPILE_OPTIONS -O0)

add_executable(gridsnip-server main.cc)
target_link_libraries(gridsnip-server
  PRIVATE gridsnip::server absl::log_globals absl::log_initialize CLI11::CLI11)
# Optimising CLI11 takes longer than compiling most other files, and gains nothing.
target_compile_options(gridsnip-server PRIVATE -O0)
