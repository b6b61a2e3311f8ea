#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Characters, as Rust's standard library sees them. All text here must be valid UTF-8.

namespace onnxtune::data {

/// Unlike is_utf8(), it allows U+0000.
bool is_unicode(std::string_view bytes);

constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

/// Takes any bytes. Each broken character becomes one U+FFFD.
std::string repaired_utf8(std::string_view bytes);

struct Character {
  uint32_t point = 0;
  std::string_view bytes;
};

/// `rest` must not be empty.
Character first_character(std::string_view rest);
Character last_character(std::string_view rest);

template <typename Visit>
void for_each_character(std::string_view rest, const Visit& visit) {
  while (!rest.empty()) {
    const Character character = first_character(rest);
    rest.remove_prefix(character.bytes.size());
    visit(character);
  }
}

bool is_white_space(uint32_t point);
std::string_view without_leading_space(std::string_view value);
std::string_view without_trailing_space(std::string_view value);

/// GPT-2's printable character for each byte.
std::string byte_level_spelling(std::string_view bytes);
/// The reverse. Nothing if a character stands for no byte.
std::optional<std::string> byte_level_bytes(std::string_view spelled);

}  // namespace onnxtune::data
