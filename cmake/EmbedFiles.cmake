# Writes a source file whose `function` gives the files that match `pattern`, so that the program
# needs no files beside it. See src/base/embedded_files.h.
function(embed_files function pattern)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${pattern}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(path IN LISTS files)
    cmake_path(GET path FILENAME name)
    file(READ "${path}" contents)
    string(APPEND entries "{\"${name}\", R\"embedded(${contents})embedded\"},\n")
  endforeach()
  set(output "${PROJECT_BINARY_DIR}/generated/${function}.cpp")
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include <array>

#include "base/embedded_files.h"

std::span<const onnxtune::EmbeddedFile> onnxtune::base::@function@() {
  static constexpr auto kFiles = std::to_array<EmbeddedFile>({
@entries@});
  return kFiles;
}
]])
  target_sources(onnxtune_core PRIVATE "${output}")
endfunction()
