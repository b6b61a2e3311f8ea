#pragma once

#include <string_view>

namespace onnxtune::test {

/// Gives the input to the parser that its first byte names: Npy, Table, Exif, Bmp, Plan or Config.
/// Returns whether it was accepted. Any exception is a bug.
bool parse_any(std::string_view input);

}  // namespace onnxtune::test
