#pragma once

#include <span>
#include <string_view>

namespace onnxtune {

struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;
};

/// The Python files of adapters/. The build generates this function.
std::span<const EmbeddedFile> adapter_files();

}  // namespace onnxtune
