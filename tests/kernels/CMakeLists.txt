find_package(hwy CONFIG REQUIRED)

gridsnip_library(test_backends
  SOURCES backend.cc oracle.cc random_call.cc random_voxels.cc voxel_backend.cc voxel_oracle.cc
  PUBLIC absl::cleanup gridsnip::kernels gridsnip::test_support
  PRIVATE absl::str_format hwy::hwy)

gridsnip_test(kernels
  SOURCES
    cpu_threads_test.cc gradient_test.cc hard_cases_test.cc paths_test.cc plan_test.cc
    public_data_test.cc ragged_test.cc rulebook_test.cc sample_test.cc small_crops_test.cc
    sparse_conv_test.cc
  LINK gridsnip::test_backends)

# Apart from the rest, which must run where there is no libtorch.
if(GRIDSNIP_TORCH)
  gridsnip_test(libtorch
    SOURCES dense_convolution_test.cc libtorch_test.cc
    LINK gridsnip::test_backends gridsnip::torch)
endif()
