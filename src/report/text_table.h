#pragma once

#include <string>
#include <vector>

namespace onnxtune {

using TextRow = std::vector<std::string>;

/// Left-aligned columns, indented by two spaces. Control characters in cells become spaces.
std::string format_table(const std::vector<TextRow>& rows);

}  // namespace onnxtune
