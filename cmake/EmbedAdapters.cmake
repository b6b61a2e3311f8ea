# Writes a source file that holds adapters/*.py, so that the program needs no files beside it.
function(embed_adapters output)
  file(GLOB scripts CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/adapters/*.py")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${scripts})
  foreach(script IN LISTS scripts)
    cmake_path(GET script FILENAME name)
    file(READ "${script}" contents)
    string(APPEND entries "{\"${name}\", R\"python(${contents})python\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include <array>

#include "engine/adapter_files.h"

std::span<const onnxtune::EmbeddedFile> onnxtune::adapter_files() {
  static constexpr auto kFiles = std::to_array<EmbeddedFile>({
@entries@});
  return kFiles;
}
]])
endfunction()
