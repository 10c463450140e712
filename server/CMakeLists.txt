find_package(CLI11 CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

add_compile_definitions(GRIDSNIP_VERSION="${PROJECT_VERSION}")

gridsnip_library(server_memory
  SOURCES memory/budget.cc memory/buffer_pool.cc
  PUBLIC gridsnip::core absl::any_invocable absl::btree absl::synchronization)

gridsnip_library(server_batching
  SOURCES batching/batch_queue.cc
  PUBLIC absl::time)

gridsnip_library(server_engine
  SOURCES engine/cpu_device.cc engine/engine.cc
          $<IF:$<BOOL:${GRIDSNIP_CUDA}>,engine/cuda_device.cc,engine/no_cuda_device.cc>
  PUBLIC gridsnip::kernels gridsnip::server_batching gridsnip::server_memory absl::log)

gridsnip_library(server_operations
  SOURCES operations/build_rulebook.cc operations/int32.cc operations/ragged_to_dense.cc
          operations/sample.cc operations/sample_backward.cc operations/sample_call.cc
          operations/sources.cc operations/sparse_conv.cc operations/staging.cc
          operations/voxel_call.cc
  PUBLIC gridsnip::codecs gridsnip::server_engine)

gridsnip_library(server
  SOURCES open_device.cc rpc/call.cc rpc/methods.cc rpc/server.cc serve.cc
  PUBLIC gridsnip::server_operations
  PRIVATE gridsnip::proto absl::random_random gRPC::grpc++_reflection TBB::tbb)

add_executable(gridsnip-server main.cc)
target_link_libraries(gridsnip-server
  PRIVATE gridsnip::server absl::log_globals absl::log_initialize CLI11::CLI11)
# Optimising CLI11 takes longer than compiling most other files, and gains nothing.
target_compile_options(gridsnip-server PRIVATE -O0)
