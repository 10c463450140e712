# The part of Bundle.cmake that runs during an installation.

cmake_policy(VERSION 4.4)
cmake_path(ABSOLUTE_PATH installed_in BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH into BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")

# conda's compiler adds its own folder to every RPATH, and CMake would leave that in.
foreach(file IN LISTS built)
  cmake_path(GET file FILENAME name)
  file(RPATH_SET FILE "$ENV{DESTDIR}${installed_in}/${name}" NEW_RPATH "${rpath}")
endforeach()

# The loader's own answer. file(GET_RUNTIME_DEPENDENCIES) misreads an RPATH that CMake has padded.
function(gridsnip_loaded_by result)
  execute_process(COMMAND ldd ${ARGN} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  if(listing MATCHES "([^\t]+) => not found")
    message(FATAL_ERROR "${CMAKE_MATCH_1} is not found, and is needed by one of ${ARGN}")
  endif()
  string(REGEX MATCHALL "=> [^\n]+" lines "${listing}")
  set(paths "")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^=> (.*) \\(0x.*" "\\1" path "${line}")
    cmake_path(NORMAL_PATH path)
    list(APPEND paths "${path}")
  endforeach()
  list(REMOVE_DUPLICATES paths)
  set(${result} "${paths}" PARENT_SCOPE)
endfunction()

gridsnip_loaded_by(libraries ${built})
# libtorch, with all that it loads, is the user's own.
set(libtorch "${libraries}")
list(FILTER libtorch INCLUDE REGEX "/libtorch[^/]*$")
if(libtorch)
  gridsnip_loaded_by(with_libtorch ${libtorch})
  list(REMOVE_ITEM libraries ${libtorch} ${with_libtorch})
endif()
list(FILTER libraries EXCLUDE REGEX "^(/usr)?/lib(64)?/|/libgridsnip[^/]*$")

set(prefixes "")
foreach(library IN LISTS libraries)
  # Under the name that is asked for, and with no links, which a wheel cannot hold.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(INSTALL "${real}" DESTINATION "${into}" RENAME ${name} TYPE FILE MESSAGE_NEVER)
  cmake_path(GET library PARENT_PATH folder)
  file(REAL_PATH "${folder}/.." prefix)
  list(APPEND prefixes "${prefix}")
endforeach()
list(REMOVE_DUPLICATES prefixes)

# The licences of every conda package there, since some are compiled in from headers.
foreach(prefix IN LISTS prefixes)
  # CUDA comes in wheels.
  file(GLOB folders "${prefix}/../../nvidia_*.dist-info/licenses")
  foreach(folder IN LISTS folders)
    string(REGEX REPLACE ".*/(.*)\\.dist-info/licenses" "\\1" name "${folder}")
    file(INSTALL "${folder}/" DESTINATION "${into}/licenses/${name}" MESSAGE_NEVER)
  endforeach()
  file(GLOB records "${prefix}/conda-meta/*.json")
  foreach(record IN LISTS records)
    file(STRINGS "${record}" line REGEX "\"extracted_package_dir\"" LIMIT_COUNT 1)
    string(REGEX REPLACE ".*\"extracted_package_dir\": *\"([^\"]*)\".*" "\\1" package "${line}")
    if(EXISTS "${package}/info/licenses")
      cmake_path(GET record STEM LAST_ONLY name)
      file(INSTALL "${package}/info/licenses/" DESTINATION "${into}/licenses/${name}" MESSAGE_NEVER)
    endif()
  endforeach()
endforeach()
