# The layout is described in docs/library.md. Bundle.cmake makes it independent of this machine.
include(CMakePackageConfigHelpers)

install(TARGETS onnxtune_cli RUNTIME DESTINATION bin)
install(TARGETS onnxtune LIBRARY DESTINATION lib)
install(DIRECTORY include/onnxtune DESTINATION include)
install(DIRECTORY adapters targets DESTINATION share/onnxtune PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/onnxtune REGEX "/(__pycache__|out)$" EXCLUDE)
install(FILES README.md LICENSE DESTINATION share/onnxtune)

set(mpi_folders "")
if(ONNXTUNE_MPI)
  install(TARGETS onnxtune_mpi LIBRARY DESTINATION lib/onnxtune)
  foreach(library IN LISTS MPI_CXX_LIBRARIES)
    cmake_path(GET library PARENT_PATH folder)
    list(APPEND mpi_folders "${folder}")
  endforeach()
  list(REMOVE_DUPLICATES mpi_folders)
endif()

configure_file(cmake/onnxtuneConfig.cmake.in onnxtuneConfig.cmake @ONLY)
write_basic_package_version_file(onnxtuneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/onnxtuneConfig.cmake"
              "${PROJECT_BINARY_DIR}/onnxtuneConfigVersion.cmake" DESTINATION lib/cmake/onnxtune)

cmake_path(GET ORT_LIBRARY PARENT_PATH library_folder)
cmake_path(GET library_folder PARENT_PATH environment)
install(CODE "
  set(environment [[${environment}]])
  set(built_library [[$<TARGET_FILE:onnxtune>]])
  set(mpi_folders [[${mpi_folders}]])")
install(SCRIPT cmake/Bundle.cmake)
