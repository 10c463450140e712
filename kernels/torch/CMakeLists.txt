# at::parallel_for is inline code that runs on one thread unless it is compiled with OpenMP.
find_package(OpenMP REQUIRED COMPONENTS CXX)

gridsnip_library(torch SHARED
  SOURCES arguments.cc autocast.cc autograd.cc on_cpu.cc on_gpu.cc operators.cc primitives.cc
          ragged.cc rulebook.cc shape_inference.cc sparse.cc
  PUBLIC Libtorch::cpu
  PRIVATE gridsnip::kernels OpenMP::OpenMP_CXX)

# One translation unit, as libtorch's headers take longer to compile than all of this code.
set_target_properties(gridsnip_torch PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(GRIDSNIP_TORCH_PYTHON)
  find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
  # Beside the libtorch that was found, and never that of another PyTorch.
  cmake_path(GET Libtorch_CPU_LIBRARY PARENT_PATH libtorch_folder)
  find_library(Libtorch_PYTHON_LIBRARY torch_python PATHS ${libtorch_folder} NO_DEFAULT_PATH REQUIRED)
  Python3_add_library(gridsnip_torch_python MODULE WITH_SOABI python_module.cc)
  target_link_libraries(gridsnip_torch_python
    PRIVATE gridsnip::core gridsnip::torch ${Libtorch_PYTHON_LIBRARY})

  # The build's lib folder holds the whole package, so that it can be imported without a wheel.
  set(package ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gridsnip_torch)
  set_target_properties(gridsnip_torch_python PROPERTIES
    OUTPUT_NAME _cropper LIBRARY_OUTPUT_DIRECTORY ${package} CXX_VISIBILITY_PRESET hidden)
  foreach(file __init__.py _cropper.pyi _shapes.py py.typed)
    configure_file(python/gridsnip_torch/${file} ${package}/${file} COPYONLY)
  endforeach()
  file(CONFIGURE OUTPUT ${package}/torch_version.txt CONTENT ${Libtorch_VERSION})
endif()
