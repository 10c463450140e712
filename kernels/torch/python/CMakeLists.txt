# The wheel gridsnip-torch. It is compiled by the user's own compiler, so that it needs no newer
# libstdc++ than the one that their PyTorch loads.
cmake_minimum_required(VERSION 4.4)
project(gridsnip_torch LANGUAGES C CXX)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)

# pip hides the user's packages from a build with these two variables, so try without them too.
foreach(environment "" "--unset=PYTHONPATH;--unset=PYTHONNOUSERSITE")
  if(NOT Libtorch_ROOT)
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env ${environment} ${Python3_EXECUTABLE} -c
              "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
      OUTPUT_VARIABLE Libtorch_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
endforeach()
if(NOT Libtorch_ROOT)
  message(FATAL_ERROR "${Python3_EXECUTABLE} cannot find torch. Install PyTorch first. If it is "
                      "installed, name its folder: -Ccmake.define.Libtorch_ROOT=FOLDER")
endif()

option(GRIDSNIP_DOWNLOAD "Download Abseil and Highway, in place of finding them" ON)
if(GRIDSNIP_DOWNLOAD)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/download.py ${PROJECT_BINARY_DIR}/packages
    COMMAND_ERROR_IS_FATAL ANY)
  set(absl_ROOT ${PROJECT_BINARY_DIR}/packages)
  set(hwy_ROOT ${PROJECT_BINARY_DIR}/packages)
endif()

if(NOT DEFINED GRIDSNIP_CUDA AND EXISTS ${Libtorch_ROOT}/lib/libtorch_cuda.so)
  # nvcc would take the gcc on PATH, which need not be the one that compiles the rest.
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(GRIDSNIP_CUDA ON)
  else()
    message(WARNING "There is no nvcc that works with this GCC, which takes CUDA 13.4 or later, "
                    "so the operators will take CPU tensors only.")
  endif()
endif()
execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
if(DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES $ENV{CUDAARCHS})
elseif(NOT no_gpu AND NOT CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()

set(GRIDSNIP_CLIENT OFF)
set(GRIDSNIP_TORCH ON)
set(GRIDSNIP_TORCH_PYTHON ON)
add_subdirectory(../../.. gridsnip)

install(DIRECTORY ${gridsnip_BINARY_DIR}/lib/gridsnip_torch/ DESTINATION . PATTERN *.so EXCLUDE)
install(FILES ${gridsnip_SOURCE_DIR}/LICENSE DESTINATION .)
install(TARGETS gridsnip_torch DESTINATION lib)
install(TARGETS gridsnip_torch_python DESTINATION .)
include(${gridsnip_SOURCE_DIR}/cmake/Bundle.cmake)
gridsnip_bundle(TARGETS gridsnip_torch INSTALLED_IN lib INTO lib)
gridsnip_bundle(TARGETS gridsnip_torch_python INSTALLED_IN . INTO lib)
