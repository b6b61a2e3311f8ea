#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "data/text/components.h"
#include "data/text/old_unicode.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

using Normalizers = std::vector<TextNormalizer>;

std::string with_utf8proc(std::string_view input, unsigned options) {
  if (std::ranges::all_of(input, [](unsigned char c) { return c < 0x80; }))
    return std::string(input);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(input.data()), std::ssize(input),
                   &mapped, static_cast<utf8proc_option_t>(options | UTF8PROC_STABLE));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
  ensure(size >= 0, "text that has a normal form");
  return {mapped, mapped + size};
}

TextNormalizer normal_form(unsigned options) {
  return [options, too_new = too_new_to_normalize()](std::string_view input) {
    std::string result;
    const char* done = input.begin();
    for (const std::string_view kept : too_new.find_all(input)) {
      result.append(with_utf8proc({done, kept.begin()}, options)).append(kept);
      done = kept.end();
    }
    return result + with_utf8proc({done, input.end()}, options);
  };
}

TextNormalizer replacing(const TextPattern& pattern, const std::string& replacement) {
  return [pattern, replacement](std::string_view input) {
    std::string result;
    const char* done = input.begin();
    for (const std::string_view match : pattern.find_all(input)) {
      result.append(done, match.begin()).append(replacement);
      done = match.end();
    }
    return result.append(done, input.end());
  };
}

TextNormalizer replacing(std::string_view expression, const std::string& replacement) {
  return replacing(TextPattern::regex(expression), replacement);
}

/// One character at a time, so a final sigma is like any other.
std::string lower_characters(std::string_view input) {
  constexpr uint32_t kDottedCapitalI = 0x130;
  constexpr uint32_t kDotAbove = 0x307;
  std::string result;
  for_each_character(input, [&](const Character& character) {
    append_utf8(result, utf8proc_tolower(static_cast<utf8proc_int32_t>(character.point)));
    if (character.point == kDottedCapitalI) append_utf8(result, kDotAbove);
  });
  return result;
}

std::string set_ideographs_apart(std::string_view input) {
  // As `tokenizers` has them: its extension E starts 0x100 late.
  static constexpr std::array<std::pair<uint32_t, uint32_t>, 7> kBlocks{{{0x3400, 0x4dbf},
                                                                         {0x4e00, 0x9fff},
                                                                         {0xf900, 0xfaff},
                                                                         {0x20000, 0x2a6df},
                                                                         {0x2a700, 0x2b81f},
                                                                         {0x2b920, 0x2ceaf},
                                                                         {0x2f800, 0x2fa1f}}};
  std::string result;
  for_each_character(input, [&](const Character& character) {
    const auto holds = [&](const auto& block) {
      return character.point >= block.first && character.point <= block.second;
    };
    const size_t spaces = std::ranges::any_of(kBlocks, holds) ? 1 : 0;
    result.append(spaces, ' ').append(character.bytes).append(spaces, ' ');
  });
  return result;
}

Normalizers bert_normalizers(const TokenizerJson& spec) {
  Normalizers steps;
  if (member_or(spec, "clean_text", true)) {
    steps.push_back(replacing(old_invisibles(), ""));
    steps.push_back(replacing(R"([^\S ])", " "));
  }
  if (member_or(spec, "handle_chinese_chars", true)) steps.emplace_back(set_ideographs_apart);
  const bool lowers = member_or(spec, "lowercase", true);
  if (member_or(spec, "strip_accents", lowers)) {
    steps.push_back(normal_form(UTF8PROC_DECOMPOSE));
    steps.push_back(replacing(old_nonspacing_marks(), ""));
  }
  if (lowers) steps.emplace_back(lower_characters);
  return steps;
}

TextNormalizer stripping(bool left, bool right) {
  return [left, right](std::string_view input) {
    if (left) input = without_leading_space(input);
    return std::string(right ? without_trailing_space(input) : input);
  };
}

TextNormalizer prepending(const std::string& prefix) {
  return [prefix](std::string_view input) {
    return input.empty() ? std::string() : prefix + std::string(input);
  };
}

Normalizers normalizers_of(const TokenizerJson& spec) {
  const auto type = spec.at("type").get<std::string>();
  if (type == "BertNormalizer") return bert_normalizers(spec);
  if (type == "NFC") return {normal_form(UTF8PROC_COMPOSE)};
  if (type == "NFD") return {normal_form(UTF8PROC_DECOMPOSE)};
  if (type == "NFKC") return {normal_form(UTF8PROC_COMPOSE | UTF8PROC_COMPAT)};
  if (type == "NFKD") return {normal_form(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT)};
  if (type == "Lowercase") return {lower_characters};
  if (type == "StripAccents") return {replacing(old_marks(), "")};
  if (type == "ByteLevel") return {byte_level_spelling};
  if (type == "Prepend") return {prepending(spec.at("prepend").get<std::string>())};
  if (type == "Strip")
    return {stripping(member_or(spec, "strip_left", true), member_or(spec, "strip_right", true))};
  if (type == "Replace")
    return {replacing(pattern_from(spec.at("pattern")), spec.at("content").get<std::string>())};
  if (type == "Precompiled")
    return {precompiled_normalizer(spec.at("precompiled_charsmap").get<std::string>())};
  if (type == "Nmt") {
    return {
        replacing(R"([\x01-\x08\x0b\x0e-\x1f\x7f\x{8f}\x{9f}])", ""),
        replacing(R"([\t\n\f\r\x{1680}\x{200b}-\x{200f}\x{2028}\x{2029}\x{2581}\x{feff}\x{fffd}])",
                  " ")};
  }
  throw unknown_component("normalizer", type);
}

}  // namespace

TextNormalizer make_normalizer(const TokenizerJson& spec) {
  Normalizers steps;
  for (const TokenizerJson* step : component_steps(spec, "normalizers"))
    steps.append_range(normalizers_of(*step));
  return [steps = std::move(steps)](std::string_view input) {
    std::string result(input);
    for (const TextNormalizer& step : steps) result = step(result);
    return result;
  };
}

}  // namespace onnxtune::data
