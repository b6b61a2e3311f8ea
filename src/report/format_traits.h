#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the views ask about a format, by the name that a result has for it.

namespace onnxtune {

/// All but fp32.
std::vector<std::string> quantized_format_names();

/// Both are false for a name that this release does not know.
bool has_integer_arithmetic(std::string_view format);
bool has_half_arithmetic(std::string_view format);

}  // namespace onnxtune
