# The last step of an installation: copies in the libraries of the conda environment, with their
# licences, and makes every program and library look for them beside itself.
cmake_minimum_required(VERSION 3.28)

if(NOT EXISTS "${environment}/licences")
  message(STATUS "Not built in the Makefile's environment, so no libraries are bundled")
  return()
endif()
set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
cmake_path(ABSOLUTE_PATH root)
find_program(patchelf patchelf HINTS "${environment}/bin" REQUIRED)

# RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH, where another ONNX Runtime may be.
function(set_search_path file path)
  execute_process(COMMAND "${patchelf}" --remove-rpath "${file}" COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${patchelf}" --force-rpath --set-rpath "${path}" "${file}"
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Sets `owned` to the files in lib/ that are installed by the package that `record` describes.
function(read_libraries record)
  file(STRINGS "${record}" lines REGEX "\"lib/[^/\"]+\\.so[^/\"]*\"")
  string(REGEX MATCHALL "lib/[^/\"]+" owned "${lines}")
  return(PROPAGATE owned)
endfunction()

function(copy_licences record)
  file(READ "${record}" json)
  foreach(field name version license)
    string(JSON ${field} GET "${json}" ${field})
  endforeach()
  file(COPY "${environment}/licences/${name}" DESTINATION "${root}/share/onnxtune/licences")
  file(APPEND "${root}/share/onnxtune/licences/index.txt" "${name} ${version}: ${license}\n")
endfunction()

# What the environment lacks is part of glibc.
cmake_path(GET built_library FILENAME library)
file(MAKE_DIRECTORY "${root}/lib/onnxtune")
set(bundled "")
set(open "${root}/bin/onnxtune" "${root}/lib/${library}")
while(open)
  list(POP_FRONT open file)
  execute_process(COMMAND "${patchelf}" --print-needed "${file}" OUTPUT_VARIABLE lines
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" needed "${lines}")
  foreach(name IN LISTS needed)
    if("lib/${name}" IN_LIST bundled OR NOT EXISTS "${environment}/lib/${name}")
      continue()
    endif()
    set(copy "${root}/lib/onnxtune/${name}")
    file(REMOVE "${copy}")
    file(COPY_FILE "${environment}/lib/${name}" "${copy}")
    file(CHMOD "${copy}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    execute_process(COMMAND "${strip}" --strip-debug "${copy}" COMMAND_ERROR_IS_FATAL ANY)
    set_search_path("${copy}" "$ORIGIN")
    list(APPEND bundled "lib/${name}")
    list(APPEND open "${copy}")
  endforeach()
endwhile()

set_search_path("${root}/lib/${library}" "$ORIGIN/onnxtune")
set_search_path("${root}/bin/onnxtune" "$ORIGIN/../lib/onnxtune:$ORIGIN/../lib")

file(REMOVE_RECURSE "${root}/share/onnxtune/licences")
set(compiled_in "cli11|eigen|indicators|nlohmann_json")
if(library MATCHES "bridge")
  string(APPEND compiled_in "|nanobind")
endif()
file(GLOB records "${environment}/conda-meta/*.json")
foreach(record IN LISTS records)
  read_libraries("${record}")
  set(others ${owned})
  list(REMOVE_ITEM others ${bundled})
  if(NOT "${others}" STREQUAL "${owned}" OR record MATCHES "/(${compiled_in})-[0-9]")
    copy_licences("${record}")
  endif()
endforeach()

set(shells bash zsh fish)
set(scripts bash-completion/completions/onnxtune zsh/site-functions/_onnxtune
            fish/vendor_completions.d/onnxtune.fish)
foreach(shell script IN ZIP_LISTS shells scripts)
  execute_process(COMMAND "${root}/bin/onnxtune" completion ${shell} OUTPUT_VARIABLE contents
                  COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "${root}/share/${script}" "${contents}")
endforeach()
