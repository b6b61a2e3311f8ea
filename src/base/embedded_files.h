#pragma once

#include <span>
#include <string_view>

namespace onnxtune::inline base {

struct EmbeddedFile {
  std::string_view name;
  std::string_view contents;
};

/// The files of adapters/, targets/ and src/report/assets/. The build generates these functions.
std::span<const EmbeddedFile> adapter_files();
/// What pip installs into each environment of the converters.
std::span<const EmbeddedFile> converter_requirements();
std::span<const EmbeddedFile> target_files();
std::span<const EmbeddedFile> page_assets();

}  // namespace onnxtune::inline base
