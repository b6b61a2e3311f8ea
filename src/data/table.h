#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace onnxtune::data {

/// A row of a list file or a label file. Either field is empty if the file has no such column.
struct TableRow {
  size_t line = 0;  ///< From 1. In JSON, the number of the entry.
  std::string name;
  std::string label;
};

using TakeRow = std::function<void(const TableRow&)>;

/// Reads rows of a file name and a class, as people save them: separated by commas, semicolons,
/// tabs, bars or spaces; quoted or not; below a title or a header; among empty rows and comments.
/// Also reads JSON. Throws InputError if it is not clear which column holds the class.
void for_each_row(std::string_view contents, const TakeRow& take);

/// Also takes "7.0" and "7,0", which spreadsheets and NumPy write.
std::optional<int64_t> whole_number(std::string_view field);

/// The column whose title says that it holds the class.
std::optional<size_t> named_label_column(std::span<const std::string> header);

/// As opposed to a table, whose first file name may start with a bracket.
bool looks_like_json(std::string_view contents);

/// Reads an object of file names and classes, or a list of classes, of [name, class] pairs or of
/// records, which may also stand one on each line. Builds no tree. Throws InputError.
void for_each_json_row(std::string_view contents, const TakeRow& take);

}  // namespace onnxtune::data
