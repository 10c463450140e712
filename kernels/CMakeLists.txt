find_package(hwy 1.2 CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

gridsnip_library(kernels
  SOURCES cpu/parallel_for.cc
  PUBLIC gridsnip::core absl::function_ref
  PRIVATE hwy::hwy TBB::tbb)

if(GRIDSNIP_CUDA)
  target_compile_definitions(gridsnip_kernels PUBLIC GRIDSNIP_HAS_CUDA)
  target_link_libraries(gridsnip_kernels PUBLIC CUDA::cudart_static)
endif()
