#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "data/text/components.h"
#include "data/text/old_unicode.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

using PreTokens = std::vector<PreToken>;
using PreTokenizers = std::vector<PreTokenizer>;

/// What becomes of the matches that a text is split at.
enum class Delimiters : std::uint8_t { kRemoved, kIsolated, kWithPrevious, kWithNext, kContiguous };

Delimiters delimiters_from(const TokenizerJson& spec) {
  constexpr std::array<std::string_view, 5> kNames{"Removed", "Isolated", "MergedWithPrevious",
                                                   "MergedWithNext", "Contiguous"};
  const auto name = member_or<std::string>(spec, "behavior", "Isolated");
  const auto* const found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw unknown_component("behavior", name);
  return static_cast<Delimiters>(found - kNames.begin());
}

bool joins_previous(Delimiters how, bool previous_is_delimiter, bool is_delimiter) {
  if (how == Delimiters::kWithPrevious) return is_delimiter && !previous_is_delimiter;
  if (how == Delimiters::kWithNext) return previous_is_delimiter && !is_delimiter;
  return how == Delimiters::kContiguous && is_delimiter == previous_is_delimiter;
}

/// With `inverted`, the delimiters are what lies between the matches.
PreTokenizer splitting(const TextPattern& pattern, Delimiters how, bool inverted = false) {
  return [=](const PreToken& whole) {
    const std::string_view input = whole.characters;
    PreTokens parts;
    bool after_delimiter = false;
    const auto add = [&](std::string_view part, bool is_delimiter) {
      if (!parts.empty() && joins_previous(how, after_delimiter, is_delimiter)) {
        parts.back().characters += part;
      } else if (!is_delimiter || how != Delimiters::kRemoved) {
        parts.emplace_back(std::string(part), whole.starts_text && part.begin() == input.begin());
      }
      after_delimiter = is_delimiter;
    };
    const char* done = input.begin();
    for (const std::string_view match : pattern.find_all(input)) {
      if (done != match.begin()) add({done, match.begin()}, inverted);
      add(match, !inverted);
      done = match.end();
    }
    if (done != input.end()) add({done, input.end()}, inverted);
    std::erase_if(parts, [](const PreToken& part) { return part.characters.empty(); });
    return parts;
  };
}

PreTokenizer splitting(std::string_view expression, Delimiters how, bool inverted = false) {
  return splitting(TextPattern::regex(expression), how, inverted);
}

PreTokenizers byte_level_steps(const TokenizerJson& spec) {
  PreTokenizers steps;
  if (member_or(spec, "add_prefix_space", true)) {
    steps.emplace_back([](PreToken part) {
      if (!part.characters.starts_with(' ')) part.characters.insert(0, " ");
      return PreTokens{std::move(part)};
    });
  }
  if (member_or(spec, "use_regex", true)) {
    steps.push_back(
        splitting(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)",
                  Delimiters::kIsolated));
  }
  steps.emplace_back([](const PreToken& part) {
    return PreTokens{{byte_level_spelling(part.characters), part.starts_text}};
  });
  return steps;
}

PreTokenizers metaspace_steps(const TokenizerJson& spec) {
  const auto mark = spec.at("replacement").get<std::string>();
  const auto scheme = member_or<std::string>(
      spec, "prepend_scheme", member_or(spec, "add_prefix_space", true) ? "always" : "never");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    throw unknown_component("prepend_scheme", scheme);
  PreTokenizers steps{[mark, scheme](const PreToken& part) {
    std::string marked;
    for (const char& c : part.characters) marked += c == ' ' ? mark : std::string(1, c);
    const bool prepends = scheme == "always" || (scheme == "first" && part.starts_text);
    if (prepends && !marked.starts_with(mark)) marked.insert(0, mark);
    return PreTokens{{std::move(marked), part.starts_text}};
  }};
  if (member_or(spec, "split", true))
    steps.push_back(splitting(TextPattern::literal(mark), Delimiters::kWithNext));
  return steps;
}

PreTokenizers pre_tokenizers_of(const TokenizerJson& spec) {
  using enum Delimiters;
  const auto type = spec.at("type").get<std::string>();
  if (type == "ByteLevel") return byte_level_steps(spec);
  if (type == "Metaspace") return metaspace_steps(spec);
  if (type == "WhitespaceSplit") return {splitting(R"(\s)", kRemoved)};
  if (type == "Punctuation") return {splitting(old_punctuation(), delimiters_from(spec))};
  if (type == "BertPreTokenizer")
    return {splitting(R"(\s)", kRemoved), splitting(old_punctuation(), kIsolated)};
  if (type == "Whitespace") {
    return {splitting(R"([\w\p{Join_Control}]+|[^\w\p{Join_Control}\s]+)", kRemoved,
                      /*inverted=*/true)};
  }
  if (type == "Digits") {
    return {splitting(R"(\p{N})",
                      member_or(spec, "individual_digits", false) ? kIsolated : kContiguous)};
  }
  if (type == "CharDelimiterSplit")
    return {splitting(TextPattern::literal(spec.at("delimiter").get<std::string>()), kRemoved)};
  if (type == "Split") {
    return {splitting(pattern_from(spec.at("pattern")), delimiters_from(spec),
                      member_or(spec, "invert", false))};
  }
  throw unknown_component("pre-tokenizer", type);
}

}  // namespace

PreTokenizer make_pre_tokenizer(const TokenizerJson& spec) {
  PreTokenizers steps;
  for (const TokenizerJson* step : component_steps(spec, "pretokenizers"))
    steps.append_range(pre_tokenizers_of(*step));
  return [steps = std::move(steps)](PreToken whole) {
    PreTokens parts{std::move(whole)};
    for (const PreTokenizer& step : steps) {
      for (PreToken& part : std::exchange(parts, {})) {
        for (PreToken& smaller : step(std::move(part))) parts.push_back(std::move(smaller));
      }
    }
    return parts;
  };
}

bool keeps_spaces_in_tokens(const TokenizerJson& pre_tokenizer) {
  bool keeps = false;
  for (const TokenizerJson* step : component_steps(pre_tokenizer, "pretokenizers")) {
    if (step->at("type") == "ByteLevel") keeps = !member_or(*step, "add_prefix_space", true);
  }
  return keeps;
}

}  // namespace onnxtune::data
