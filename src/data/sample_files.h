#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/label_column.h"
#include "exec/warnings.h"

namespace onnxtune::data {

/// The files of a folder or of a list, at least one.
struct SampleFiles {
  std::vector<std::string> names;  ///< Paths; or with `list`, as it gives them.
  LabelColumn labels;              ///< From class folders or the list's class column; or no rows.
  fs::path list;

  /// For matching and for messages. It does not look at the disk.
  std::string name(size_t file) const;
  /// Where the file is, even if the list writes its separators or accents in another way.
  fs::path locate(size_t file) const;
};

/// The files in and below a folder whose names are `wanted`, sorted, and without hidden ones.
/// Throws InputError, as do the two below.
std::vector<std::string> find_files(const fs::path& folder,
                                    const std::function<bool(std::string_view name)>& wanted);

SampleFiles list_folder(const fs::path& folder);
SampleFiles read_list(const fs::path& list, exec::Warnings& warnings);

}  // namespace onnxtune::data
