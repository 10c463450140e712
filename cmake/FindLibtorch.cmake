# Defines Libtorch::cpu from conda's package, a libtorch archive or the `torch` folder of a wheel.
# The operators need no more than this even for CUDA tensors, whereas PyTorch's own package file
# asks for a whole CUDA toolkit and defines targets that clash with Protobuf's.

find_path(Libtorch_INCLUDE_DIR ATen/ATen.h)
find_library(Libtorch_CPU_LIBRARY torch_cpu)
find_library(Libtorch_C10_LIBRARY c10)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libtorch
  REQUIRED_VARS Libtorch_CPU_LIBRARY Libtorch_C10_LIBRARY Libtorch_INCLUDE_DIR
  REASON_FAILURE_MESSAGE "Set Libtorch_ROOT to the folder that holds libtorch's include and lib.")

if(Libtorch_FOUND AND NOT TARGET Libtorch::cpu)
  add_library(Libtorch::cpu INTERFACE IMPORTED)
  target_include_directories(Libtorch::cpu
    INTERFACE ${Libtorch_INCLUDE_DIR} ${Libtorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(Libtorch::cpu INTERFACE ${Libtorch_CPU_LIBRARY} ${Libtorch_C10_LIBRARY})
endif()
