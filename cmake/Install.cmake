# Installs the programs, and each library that was built as a part of the package `gridsnip`.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
include(Bundle)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gridsnip)
# A folder of our own, so that in /usr/local no other program picks up our libssl or libstdc++.
set(bundle_dir ${CMAKE_INSTALL_LIBDIR}/gridsnip)

# Each part is an export of its own, so that a user loads only those whose packages they have.
function(gridsnip_install_part name)
  cmake_parse_arguments(arg "" "" "TARGETS;HEADERS" ${ARGN})
  install(TARGETS ${arg_TARGETS} EXPORT ${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${name} NAMESPACE gridsnip:: DESTINATION ${package_dir})
  foreach(header IN LISTS arg_HEADERS)
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gridsnip/${folder})
  endforeach()
endfunction()

gridsnip_install_part(core
  TARGETS gridsnip_core
  HEADERS core/element_type.h core/image_options.h core/names.h core/parallel_for.h
          core/sample_options.h core/status_macros.h core/strides.h core/tensor.h core/torch_types.h
          core/voxel_options.h)

set(parts "")
if(GRIDSNIP_KERNELS)
  list(APPEND parts kernels)
  gridsnip_install_part(kernels
    TARGETS gridsnip_kernels
    HEADERS kernels/cpu/parallel_for.h kernels/cpu/ragged.h kernels/cpu/rulebook.h
            kernels/cpu/sample.h kernels/cpu/sparse_conv.h kernels/cuda/ragged.h
            kernels/cuda/rulebook.h kernels/cuda/sample.h kernels/cuda/sparse_conv.h
            kernels/cuda/upload.h kernels/fault.h kernels/host_device.h kernels/limits.h
            kernels/ragged_plan.h kernels/rulebook_plan.h kernels/sample_plan.h kernels/sample_task.h
            kernels/sparse_conv_plan.h kernels/tables.h kernels/voxels.h)
endif()

if(GRIDSNIP_CLIENT)
  list(APPEND parts client)
  gridsnip_install_part(client
    TARGETS gridsnip_client gridsnip_proto
    HEADERS client/batch_norm.h client/borrow.h client/client.h client/rounding.h
            client/shared_buffer.h client/tls.h client/torch.h proto/calls.h proto/place.h)
  install(DIRECTORY proto/gridsnip DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()

if(GRIDSNIP_SERVICE)
  set(programs gridsnip gridsnip-load gridsnip-server)
  install(TARGETS ${programs})
  gridsnip_bundle(TARGETS ${programs} INSTALLED_IN ${CMAKE_INSTALL_BINDIR} INTO ${bundle_dir})
endif()

if(GRIDSNIP_TORCH)
  list(APPEND parts torch)
  gridsnip_install_part(torch
    TARGETS gridsnip_torch
    HEADERS kernels/torch/operators.h kernels/torch/ragged.h kernels/torch/sparse.h)
  install(FILES cmake/FindLibtorch.cmake DESTINATION ${package_dir})
  gridsnip_bundle(TARGETS gridsnip_torch INSTALLED_IN ${CMAKE_INSTALL_LIBDIR} INTO ${bundle_dir})
  # A linker with a sysroot, such as conda's, does not follow a shared library's own RPATH.
  target_link_options(gridsnip_torch INTERFACE
    $<INSTALL_INTERFACE:LINKER:-rpath-link,$<INSTALL_PREFIX>/${bundle_dir}>)
endif()

set(generated ${PROJECT_BINARY_DIR}/package)
configure_file(cmake/gridsnipConfig.cmake.in ${generated}/gridsnipConfig.cmake @ONLY)
write_basic_package_version_file(${generated}/gridsnipConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${generated}/ DESTINATION ${package_dir})
install(FILES CHANGELOG.md LICENSE TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME gridsnip-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
include(CPack)
