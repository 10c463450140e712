find_package(hwy 1.3 CONFIG REQUIRED)

gridsnip_library(kernels
  SOURCES
    crop_sizes.cc fault.cc launch_tables.cc option_checks.cc region_indices.cc sample_plan.cc
    ragged_plan.cc rulebook_plan.cc sparse_conv_plan.cc
    cpu/ragged.cc cpu/region_order.cc cpu/rulebook.cc cpu/sample.cc cpu/sample_backward.cc
    cpu/sparse_conv.cc
  PUBLIC gridsnip::core absl::function_ref
  PRIVATE absl::random_random hwy::hwy hwy::hwy_contrib)

# The operators alone need no TBB, as they run on libtorch's threads.
if(GRIDSNIP_KERNELS)
  find_package(TBB CONFIG REQUIRED)
  target_sources(gridsnip_kernels PRIVATE cpu/parallel_for.cc)
  target_link_libraries(gridsnip_kernels PRIVATE TBB::tbb)
endif()

# Only the multiply-adds that the rules spell out are fused, so that a value's bits do not depend on
# how the compiler treated the path that computed it.
target_compile_options(gridsnip_kernels PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-math-errno>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr>")

if(GRIDSNIP_CUDA)
  target_sources(gridsnip_kernels PRIVATE
    cuda/launch.cc cuda/list_neighbours.cu cuda/ragged.cu cuda/region_indices.cu cuda/rulebook.cu
    cuda/sample.cu cuda/sample_backward.cu cuda/sparse_conv.cu)
  target_compile_definitions(gridsnip_kernels PUBLIC GRIDSNIP_HAS_CUDA)
  target_link_libraries(gridsnip_kernels PUBLIC CUDA::cudart_static)
endif()

if(GRIDSNIP_TORCH)
  add_subdirectory(torch)
endif()
