# Under FetchContent or add_subdirectory. A project that has no C++23 compiler, or not our libraries,
# gets onnxtune as `make install` builds it, in its own build folder.
if(NOT DEFINED ONNXTUNE_OWN_ENVIRONMENT)
  include(CheckIncludeFileCXX)
  check_include_file_cxx(flat_map ONNXTUNE_HAS_CXX23_LIBRARY)
  find_package(ONNX 1.22 QUIET CONFIG)
  set(lacking ON)
  if(ONNXTUNE_HAS_CXX23_LIBRARY AND ONNX_FOUND)
    set(lacking OFF)
  endif()
  option(ONNXTUNE_OWN_ENVIRONMENT "Build with a conda-forge environment of onnxtune's own" ${lacking})
endif()

if(ONNXTUNE_OWN_ENVIRONMENT)
  set(prefix "${PROJECT_BINARY_DIR}/installed")
  message(STATUS "Building onnxtune in its own environment; the first time takes minutes")
  set(mpi OFF)
  if(ONNXTUNE_MPI)
    set(mpi ON)
  endif()
  # The calling project's toolchain must not reach that build.
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env --unset=CXX --unset=CXXFLAGS --unset=LDFLAGS --unset=MAKEFLAGS
            --unset=CMAKE_TOOLCHAIN_FILE make -s install "PREFIX=${prefix}" "MPI=${mpi}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
  find_package(onnxtune REQUIRED CONFIG GLOBAL PATHS "${prefix}" NO_DEFAULT_PATH)
endif()
