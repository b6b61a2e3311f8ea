cmake_minimum_required(VERSION 3.28)
project(onnxtune VERSION 0.3.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

option(ONNXTUNE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ONNXTUNE_MPI "Build the module that shares work between MPI ranks" OFF)
option(ONNXTUNE_PYTHON "Build the Python package" OFF)
set(ONNXTUNE_BIN_DIR "${PROJECT_BINARY_DIR}/bin" CACHE PATH "Where the onnxtune program is put")

if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/Subproject.cmake)
  if(ONNXTUNE_OWN_ENVIRONMENT)
    return()
  endif()
endif()

include(cmake/Dependencies.cmake)
include(cmake/EmbedFiles.cmake)
include(cmake/UnityByFolder.cmake)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wfloat-conversion -Wnon-virtual-dtor
                    -Wno-missing-field-initializers)

# Keeps the checkout's path out of the program, which also lets ccache serve another checkout.
add_compile_options("-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE front_sources CONFIGURE_DEPENDS src/api/*.cpp src/options/*.cpp src/report/*.cpp)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
file(GLOB mpi_sources CONFIGURE_DEPENDS src/mpi/*.cpp)
file(GLOB python_sources CONFIGURE_DEPENDS src/python/*.cpp)
list(REMOVE_ITEM core_sources ${front_sources} ${cli_sources} ${mpi_sources} ${python_sources})

# The library exports only what include/ declares. The program and the tests use more, so they link
# its object files.
add_library(onnxtune_core OBJECT ${core_sources})
add_library(onnxtune_front OBJECT ${front_sources})
set(onnxtune_objects onnxtune_core onnxtune_front)
foreach(part ${onnxtune_objects})
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${part} PUBLIC include src)
  target_link_libraries(${part} PUBLIC
    ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ort Eigen3::Eigen hwy::hwy
    nlohmann_json::nlohmann_json PkgConfig::codecs PkgConfig::parsers PkgConfig::downloads
    Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
embed_files(adapter_files "adapters/*.py")
embed_files(converter_requirements "adapters/converters/*.txt")
embed_files(target_files "targets/*.json")
embed_files(page_assets "src/report/assets/*")
set_source_files_properties(src/base/version.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNXTUNE_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/engine/ort_config_keys.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNXTUNE_ORT_CONFIG_KEYS="${ORT_CONFIG_KEYS}")

add_library(onnxtune SHARED)
add_library(onnxtune::onnxtune ALIAS onnxtune)
# Options grow by fields, so only a rebuilt program may use a later release.
set_target_properties(onnxtune PROPERTIES SOVERSION ${PROJECT_VERSION}
                                          BUILD_RPATH "${PROJECT_BINARY_DIR}")
target_compile_features(onnxtune INTERFACE cxx_std_20)
target_include_directories(onnxtune PUBLIC include)
target_link_libraries(onnxtune PRIVATE ${onnxtune_objects})
target_link_options(onnxtune PRIVATE
                    "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")

add_executable(onnxtune_cli ${cli_sources})
target_link_libraries(onnxtune_cli PRIVATE ${onnxtune_objects} CLI11::CLI11 indicators::indicators)
set_target_properties(onnxtune_cli PROPERTIES OUTPUT_NAME onnxtune
                                              RUNTIME_OUTPUT_DIRECTORY "${ONNXTUNE_BIN_DIR}"
                                              BUILD_RPATH "${PROJECT_BINARY_DIR}")

# These have no inner loops, and optimising them further would only lengthen the build.
foreach(part onnxtune_front onnxtune_cli)
  target_compile_options(${part} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

if(ONNXTUNE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS CXX)
  add_library(onnxtune_mpi MODULE ${mpi_sources})
  target_include_directories(onnxtune_mpi PRIVATE src)
  target_link_libraries(onnxtune_mpi PRIVATE MPI::MPI_CXX)
  add_dependencies(onnxtune onnxtune_mpi)
  add_dependencies(onnxtune_cli onnxtune_mpi)
endif()

foreach(part ${onnxtune_objects} onnxtune_cli)
  unity_by_folder(${part})
endforeach()
# Highway includes this file once for each instruction set.
set_source_files_properties(src/quant/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(ONNXTUNE_PYTHON)
  include(cmake/Python.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Install.cmake)
endif()

if(ONNXTUNE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
