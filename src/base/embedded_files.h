#pragma once

#include <span>
#include <string_view>

namespace onnxtune {

struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;
};

/// The files of adapters/ and of targets/. The build generates these functions.
std::span<const EmbeddedFile> adapter_files();
std::span<const EmbeddedFile> target_files();

}  // namespace onnxtune
