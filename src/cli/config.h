#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace onnxtune::cli {

/// One option of a config file, as it would be typed.
struct Setting {
  std::string name;  ///< Without dashes in front.
  std::vector<std::string> words;
};

/// Reads a JSON object whose keys are long options. Throws InputError, naming the file.
std::vector<Setting> read_config(const std::filesystem::path& path);

}  // namespace onnxtune::cli
