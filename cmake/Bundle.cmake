# gridsnip_bundle(TARGETS ... INSTALLED_IN <folder> INTO <folder>) makes installed targets
# relocatable: the shared libraries that they need go INTO a folder, which they find by a relative
# path. Both folders are relative to the prefix. Call it after install(TARGETS).
function(gridsnip_bundle)
  cmake_parse_arguments(arg "" "INSTALLED_IN;INTO" TARGETS ${ARGN})
  file(RELATIVE_PATH way /${arg_INSTALLED_IN} /${arg_INTO})
  set(folders "$ORIGIN/${way}" ${CMAKE_INSTALL_RPATH})
  set_target_properties(${arg_TARGETS} PROPERTIES INSTALL_RPATH "${folders}")
  list(JOIN folders : rpath)
  set(files "")
  foreach(target IN LISTS arg_TARGETS)
    # An RPATH, unlike a RUNPATH, also serves the libraries' own dependencies.
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    list(APPEND files $<TARGET_FILE:${target}>)
  endforeach()
  install(CODE "
    set(built \"${files}\")
    set(rpath [[${rpath}]])
    set(installed_in [[${arg_INSTALLED_IN}]])
    set(into [[${arg_INTO}]])
    include([[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CopyLibraries.cmake]])")
endfunction()
