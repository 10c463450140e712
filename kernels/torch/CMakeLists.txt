# at::parallel_for is inline code that runs on one thread unless it is compiled with OpenMP.
find_package(OpenMP REQUIRED COMPONENTS CXX)

gridsnip_library(torch SHARED
  SOURCES arguments.cc autograd.cc on_cpu.cc on_gpu.cc operators.cc primitives.cc shape_inference.cc
  PUBLIC Libtorch::cpu
  PRIVATE gridsnip::kernels OpenMP::OpenMP_CXX)

# One translation unit, as libtorch's headers take longer to compile than all of this code.
set_target_properties(gridsnip_torch PROPERTIES UNITY_BUILD ON)
