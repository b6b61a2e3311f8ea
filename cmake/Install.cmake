# The layout is described in docs/library.md. Bundle.cmake makes it independent of this machine.
include(CMakePackageConfigHelpers)

install(TARGETS onnxtune_cli RUNTIME DESTINATION bin)
install(DIRECTORY adapters targets DESTINATION share/onnxtune PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs examples DESTINATION share/onnxtune REGEX "/(__pycache__|out)$" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/onnxtune)

if(ONNXTUNE_MPI)
  set_target_properties(onnxtune_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS onnxtune_mpi LIBRARY DESTINATION lib/onnxtune)
endif()

# A wheel holds the same tree inside its package, with Python's library in place of that for C++.
if(SKBUILD)
  set(library onnxtune_bridge)
  install(TARGETS ${python_modules} LIBRARY DESTINATION .)
  install(FILES ${python_files} ${generated_python} DESTINATION .)
else()
  set(library onnxtune)
  install(DIRECTORY include/onnxtune DESTINATION include)
  configure_file(cmake/onnxtuneConfig.cmake.in onnxtuneConfig.cmake @ONLY)
  write_basic_package_version_file(onnxtuneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES "${PROJECT_BINARY_DIR}/onnxtuneConfig.cmake"
                "${PROJECT_BINARY_DIR}/onnxtuneConfigVersion.cmake" DESTINATION lib/cmake/onnxtune)
endif()
install(TARGETS ${library} LIBRARY DESTINATION lib)

cmake_path(GET ORT_LIBRARY PARENT_PATH library_folder)
cmake_path(GET library_folder PARENT_PATH environment)
install(CODE "
  set(environment [[${environment}]])
  set(built_library [[$<TARGET_FILE:${library}>]])
  set(strip [[${CMAKE_STRIP}]])")
install(SCRIPT cmake/Bundle.cmake)
if(SKBUILD)
  install(CODE "execute_process(
    COMMAND [[${Python_EXECUTABLE}]] -I [[${PROJECT_SOURCE_DIR}/tools/isolate_libraries.py]]
            \"\${CMAKE_INSTALL_PREFIX}\" [[${environment}/bin/patchelf]] COMMAND_ERROR_IS_FATAL ANY)")
endif()
