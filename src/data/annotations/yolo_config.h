#pragma once

#include <string>
#include <vector>

#include "base/files.h"

// The files that describe a YOLO dataset: Ultralytics' data.yaml, and lists of class names.

namespace onnxtune::data {

/// Every class up to the highest becomes a Category, so a stray number must not be taken for one.
constexpr int kLastYoloClass = 99'999;

struct YoloConfig {
  std::string root;                     ///< `path`.
  std::vector<std::string> validation;  ///< `val`: folders or list files.
  std::vector<std::string> names;       ///< By class number.
};

/// Throws InputError, without the file's name.
YoloConfig parse_yolo_config(const std::string& contents);

/// Going by the name alone.
bool is_yolo_config(const fs::path& path);

/// The folders and list files that `val` stands for. Throws InputError if one is not there.
std::vector<fs::path> yolo_validation_set(const fs::path& path);

/// The nearest data.yaml, classes.txt or the like, in a folder of labels or up to two above it;
/// empty if there is none.
fs::path find_yolo_names(const fs::path& folder);

/// From a data.yaml, or a file with a name on each line. Throws InputError.
std::vector<std::string> read_yolo_names(const fs::path& path);

}  // namespace onnxtune::data
