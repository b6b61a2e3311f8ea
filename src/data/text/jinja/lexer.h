#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::data::jinja {

struct Token {
  /// The symbols include "{{", "}}", "{%" and "%}".
  enum class Kind : std::uint8_t { kText, kName, kString, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string value;
  size_t line = 1;
};

/// Drops comments, and the white space that trim_blocks, lstrip_blocks and '-' remove. The last
/// token is kEnd. Throws InputError.
std::vector<Token> split_template(std::string source);

}  // namespace onnxtune::data::jinja
