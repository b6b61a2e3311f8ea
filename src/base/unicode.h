#pragma once

#include <string>
#include <string_view>

namespace onnxtune {

/// Also false for a zero byte, which means UTF-16 or a binary file.
bool is_utf8(std::string_view bytes);

/// Unicode's NFC, as most programs write accents. Bytes that are not UTF-8 stay as they are.
std::string composed(std::string_view name);
/// NFD, as macOS writes accents in file names.
std::string decomposed(std::string_view name);

/// Throws InputError, naming the first line that is not UTF-8.
void require_utf8(std::string_view contents);

}  // namespace onnxtune
