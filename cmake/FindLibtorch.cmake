# Defines Libtorch::cpu from conda's package, a libtorch archive or the `torch` folder of a wheel.
# The operators need no more than this even for CUDA tensors, whereas PyTorch's own package file
# asks for a whole CUDA toolkit and defines targets that clash with Protobuf's.

find_path(Libtorch_INCLUDE_DIR ATen/ATen.h)
find_library(Libtorch_CPU_LIBRARY torch_cpu)
find_library(Libtorch_C10_LIBRARY c10)

if(EXISTS ${Libtorch_INCLUDE_DIR}/torch/headeronly/version.h)
  file(STRINGS ${Libtorch_INCLUDE_DIR}/torch/headeronly/version.h Libtorch_VERSION
       REGEX "\"[0-9.]+\"")
  string(REGEX MATCH "[0-9.]+" Libtorch_VERSION "${Libtorch_VERSION}")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Libtorch
  REQUIRED_VARS Libtorch_CPU_LIBRARY Libtorch_C10_LIBRARY Libtorch_INCLUDE_DIR Libtorch_VERSION
  VERSION_VAR Libtorch_VERSION
  REASON_FAILURE_MESSAGE
    "Set Libtorch_ROOT to the folder that holds include and lib of libtorch 2.11 or later.")

if(Libtorch_FOUND AND NOT TARGET Libtorch::cpu)
  add_library(Libtorch::cpu INTERFACE IMPORTED)
  target_include_directories(Libtorch::cpu
    INTERFACE ${Libtorch_INCLUDE_DIR} ${Libtorch_INCLUDE_DIR}/torch/csrc/api/include)
  target_link_libraries(Libtorch::cpu INTERFACE ${Libtorch_CPU_LIBRARY} ${Libtorch_C10_LIBRARY})
endif()
