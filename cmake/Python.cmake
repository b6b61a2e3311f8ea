# The Python package, which the target onnxtune_python leaves in python/onnxtune of the build folder.
set(package "${PROJECT_BINARY_DIR}/python/onnxtune")
cmake_path(GET ORT_LIBRARY PARENT_PATH library_folder)
set(Python_EXECUTABLE "${library_folder}/../bin/python")
file(GLOB nanobind "${library_folder}/python3.12/site-packages/nanobind")

add_library(onnxtune_bridge SHARED src/python/bridge.cpp)
target_link_libraries(onnxtune_bridge PRIVATE ${onnxtune_objects})
target_compile_options(onnxtune_bridge PRIVATE -O1)
target_link_options(onnxtune_bridge PRIVATE
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")

# nanobind's own function builds for one interpreter, and a wheel has a module for several.
function(add_python_module tag headers)
  add_library(nanobind_${tag} OBJECT "${nanobind}/src/nb_combined.cpp")
  target_include_directories(nanobind_${tag} SYSTEM PUBLIC
    "${nanobind}/include" "${nanobind}/ext/robin_map/include" "${headers}")
  target_compile_definitions(nanobind_${tag} PUBLIC NB_DOMAIN=onnxtune ${ARGN})
  target_compile_options(nanobind_${tag} PUBLIC -O1 -fno-strict-aliasing PRIVATE -w)
  add_library(module_${tag} MODULE src/python/module.cpp)
  target_include_directories(module_${tag} PRIVATE include src)
  target_link_libraries(module_${tag} PRIVATE nanobind_${tag} onnxtune_bridge)
  set_target_properties(nanobind_${tag} module_${tag} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  set_target_properties(nanobind_${tag} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set_target_properties(module_${tag} PROPERTIES PREFIX "" OUTPUT_NAME "_native.${tag}"
                                                 LIBRARY_OUTPUT_DIRECTORY "${package}")
  list(APPEND python_modules module_${tag})
  return(PROPAGATE python_modules)
endfunction()

add_python_module(abi3 "${library_folder}/../include/python3.12" Py_LIMITED_API=0x030C0000)
# nanobind's stable ABI begins with 3.12. An older Python finds the module of its own name first.
foreach(headers IN LISTS ONNXTUNE_OLDER_PYTHONS)
  string(REGEX MATCH "[0-9]+$" minor "${headers}")
  add_python_module(cpython-3${minor}-${CMAKE_SYSTEM_PROCESSOR}-linux-gnu "${headers}")
endforeach()

file(GLOB python_files CONFIGURE_DEPENDS python/onnxtune/*.py python/onnxtune/*.pyi
                                         python/onnxtune/py.typed)
set(generated_python "${package}/_commands.py" "${package}/results.py")
add_custom_command(
  OUTPUT ${generated_python}
  COMMAND "${CMAKE_COMMAND}" -E copy ${python_files} "${package}"
  COMMAND "${Python_EXECUTABLE}" -I "${PROJECT_SOURCE_DIR}/tools/write_python.py" "${package}"
  DEPENDS module_abi3 onnxtune_bridge tools/write_python.py ${python_files})
add_custom_target(onnxtune_python ALL DEPENDS ${generated_python} ${python_modules})
