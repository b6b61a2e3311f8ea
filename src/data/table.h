#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune {

/// A row of a list file or a label file. Either field is empty if the file has no such column.
struct TableRow {
  size_t line = 0;
  std::string name;
  std::string label;
};

/// Reads rows of a file name and a class, as people save them: separated by commas, semicolons,
/// tabs, bars or spaces; quoted or not; below a title or a header; among empty rows and comments.
/// Throws InputError if it is not clear which column holds the class.
std::vector<TableRow> parse_table(std::string_view contents);

enum class SampleKind : std::uint8_t { kNone, kImage, kArrays };

/// What a file holds, going by its name alone.
SampleKind sample_kind(std::string_view name);

}  // namespace onnxtune
