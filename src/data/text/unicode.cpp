#include "data/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"

namespace onnxtune::data {
namespace {

constexpr std::array kByteLevelPoints = [] {
  std::array<uint32_t, 256> points{};
  uint32_t spare = 256;
  for (uint32_t byte = 0; byte < points.size(); ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    points[byte] = printable ? byte : spare++;
  }
  return points;
}();

/// In bytes; 0 if no character starts so.
size_t size_from_lead(uint8_t lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

/// The second byte rules out overlong forms, surrogates and what lies past U+10FFFF.
bool continues_character(uint8_t lead, size_t place, uint8_t byte) {
  if ((byte & 0xc0U) != 0x80) return false;
  const bool is_out_of_range = (lead == 0xe0 && byte < 0xa0) || (lead == 0xed && byte >= 0xa0) ||
                               (lead == 0xf0 && byte < 0x90) || (lead == 0xf4 && byte >= 0x90);
  return place > 1 || !is_out_of_range;
}

}  // namespace

bool is_unicode(std::string_view bytes) {
  return std::ranges::all_of(std::views::split(bytes, '\0'),
                             [](const auto& part) { return is_utf8(std::string_view(part)); });
}

std::string repaired_utf8(std::string_view bytes) {
  std::string repaired;
  while (!bytes.empty()) {
    const auto lead = static_cast<uint8_t>(bytes.front());
    const size_t size = size_from_lead(lead);
    size_t good = 1;
    while (good < std::min(size, bytes.size()) &&
           continues_character(lead, good, static_cast<uint8_t>(bytes[good])))
      ++good;
    repaired += good == size ? bytes.substr(0, size) : kReplacementCharacter;
    bytes.remove_prefix(good);
  }
  return repaired;
}

Character first_character(std::string_view rest) {
  utf8proc_int32_t point = 0;
  const utf8proc_ssize_t size = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(rest.data()), std::ssize(rest), &point);
  ensure(size > 0, "a character in UTF-8");
  return {static_cast<uint32_t>(point), rest.substr(0, size)};
}

Character last_character(std::string_view rest) {
  size_t start = rest.size() - 1;
  while (start > 0 && (static_cast<uint8_t>(rest[start]) & 0xc0U) == 0x80) --start;
  return first_character(rest.substr(start));
}

bool is_white_space(uint32_t point) {
  if ((point >= '\t' && point <= '\r') || point == 0x85) return true;
  const utf8proc_category_t kind = utf8proc_category(static_cast<utf8proc_int32_t>(point));
  return kind == UTF8PROC_CATEGORY_ZS || kind == UTF8PROC_CATEGORY_ZL ||
         kind == UTF8PROC_CATEGORY_ZP;
}

std::string_view without_leading_space(std::string_view value) {
  while (!value.empty() && is_white_space(first_character(value).point))
    value.remove_prefix(first_character(value).bytes.size());
  return value;
}

std::string_view without_trailing_space(std::string_view value) {
  while (!value.empty() && is_white_space(last_character(value).point))
    value.remove_suffix(last_character(value).bytes.size());
  return value;
}

std::string byte_level_spelling(std::string_view bytes) {
  std::string spelled;
  for (const char byte : bytes) append_utf8(spelled, kByteLevelPoints[static_cast<uint8_t>(byte)]);
  return spelled;
}

std::optional<std::string> byte_level_bytes(std::string_view spelled) {
  std::string bytes;
  while (!spelled.empty()) {
    const Character character = first_character(spelled);
    const auto* const found = std::ranges::find(kByteLevelPoints, character.point);
    if (found == kByteLevelPoints.end()) return std::nullopt;
    bytes += static_cast<char>(found - kByteLevelPoints.begin());
    spelled.remove_prefix(character.bytes.size());
  }
  return bytes;
}

}  // namespace onnxtune::data
