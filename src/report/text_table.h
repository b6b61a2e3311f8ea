#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::reporting {

using TextRow = std::vector<std::string>;

/// Left-aligned columns, indented by two spaces. Control characters in cells become spaces.
std::string format_table(const std::vector<TextRow>& rows);

/// A line for each, with control characters as spaces.
std::string lines_of(const std::vector<std::string>& sentences, std::string_view indent = "");

}  // namespace onnxtune::reporting
