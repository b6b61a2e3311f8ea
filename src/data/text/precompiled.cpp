#include <openssl/evp.h>
#include <utf8proc.h>

#include <cstring>

#include "data/text/components.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

InputError damaged_charsmap() { return input_error("its precompiled_charsmap is damaged"); }

/// The size of a double-array trie, as Darts stores one; the trie; and the strings that its leaves
/// point to, each ended by a zero.
class CharsMap {
 public:
  explicit CharsMap(const std::string& base64) {
    std::string bytes(base64.size(), '\0');
    const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(base64.data()),
                                     static_cast<int>(base64.size()));
    uint32_t trie_bytes = 0;
    if (size < 8) throw damaged_charsmap();
    bytes.resize(size);
    std::memcpy(&trie_bytes, bytes.data(), 4);
    if (trie_bytes < 4 || trie_bytes > bytes.size() - 4) throw damaged_charsmap();
    units_.resize(trie_bytes / 4);
    std::memcpy(units_.data(), bytes.data() + 4, units_.size() * 4);
    strings_ = bytes.substr(4 + units_.size() * 4);
  }

  std::string operator()(std::string_view input) const {
    std::string result;
    const char* start = input.begin();
    utf8proc_int32_t previous = 0;
    utf8proc_int32_t state = 0;
    for_each_character(input, [&](const Character& character) {
      const auto point = static_cast<utf8proc_int32_t>(character.point);
      const char* here = character.bytes.begin();
      if (here != start && utf8proc_grapheme_break_stateful(previous, point, &state)) {
        append_grapheme({start, here}, result);
        start = here;
      }
      previous = point;
    });
    append_grapheme({start, input.end()}, result);
    return result;
  }

 private:
  uint32_t unit(size_t node) const {
    if (node >= units_.size()) throw damaged_charsmap();
    return units_[node];
  }
  size_t children_of(size_t node) const {
    return node ^ ((unit(node) >> 10U) << ((unit(node) & 0x200U) >> 6U));
  }

  /// For the shortest prefix of `key` that has one.
  std::optional<std::string_view> replacement(std::string_view key) const {
    size_t node = 0;
    for (const char c : key) {
      const auto byte = static_cast<uint8_t>(c);
      node = children_of(node) ^ byte;
      if (byte == 0 || (unit(node) & 0x800000ffU) != byte) break;
      if ((unit(node) & 0x100U) == 0) continue;
      const size_t start = unit(children_of(node)) & 0x7fffffffU;
      if (start > strings_.size() || !is_utf8(&strings_[start])) throw damaged_charsmap();
      return &strings_[start];
    }
    return std::nullopt;
  }

  /// Unlike SentencePiece, `tokenizers` replaces the whole of a short grapheme whose start matches.
  void append_grapheme(std::string_view grapheme, std::string& result) const {
    constexpr size_t kShortGrapheme = 5;
    if (const auto whole =
            grapheme.size() <= kShortGrapheme ? replacement(grapheme) : std::nullopt) {
      result += *whole;
      return;
    }
    for_each_character(grapheme, [&](const Character& character) {
      result += replacement(character.bytes).value_or(character.bytes);
    });
  }

  std::vector<uint32_t> units_;
  std::string strings_;
};

}  // namespace

TextNormalizer precompiled_normalizer(const std::string& base64) { return CharsMap(base64); }

}  // namespace onnxtune::data
