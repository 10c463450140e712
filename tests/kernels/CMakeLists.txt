find_package(hwy CONFIG REQUIRED)

gridsnip_library(test_backends
  SOURCES backend.cc oracle.cc random_call.cc
  PUBLIC gridsnip::kernels gridsnip::test_support
  PRIVATE absl::str_format hwy::hwy)

gridsnip_test(kernels
  SOURCES
    cpu_threads_test.cc gradient_test.cc hard_cases_test.cc paths_test.cc plan_test.cc public_data_test.cc
    sample_test.cc
  LINK gridsnip::test_backends)

# Apart from the rest, which must run where there is no libtorch.
if(GRIDSNIP_TORCH)
  gridsnip_test(libtorch
    SOURCES libtorch_test.cc
    LINK gridsnip::test_backends gridsnip::torch)
endif()
