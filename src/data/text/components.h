#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "data/text/pattern.h"

// The stages of a Tokenizer, each made from its part of tokenizer.json. A maker throws InputError
// for what is not supported, and the JSON library's exceptions for a part of the wrong form.

namespace onnxtune::data {

/// Json keeps its keys in order, so it would take quadratic time to read a vocabulary.
using TokenizerJson = nlohmann::json;
using TokenIds = std::vector<int64_t>;

/// Parses a whole file for `use`, and turns the JSON library's exceptions into InputError.
void use_tokenizer_json(std::string_view json,
                        const std::function<void(const TokenizerJson&)>& use);

/// Null if it is absent.
const TokenizerJson& optional_member(const TokenizerJson& spec, const char* key);

template <typename T>
T member_or(const TokenizerJson& spec, const char* key, T fallback) {
  const TokenizerJson& member = optional_member(spec, key);
  return member.is_null() ? std::move(fallback) : member.get<T>();
}

int64_t token_number(const TokenizerJson& number);
/// From {"String": ...} or {"Regex": ...}.
TextPattern pattern_from(const TokenizerJson& spec);
/// The components in order, with each Sequence, whose list is called `key`, opened.
std::vector<const TokenizerJson*> component_steps(const TokenizerJson& spec, const char* key);
InputError unknown_component(std::string_view kind, std::string_view type);

using TextNormalizer = std::function<std::string(std::string_view)>;
TextNormalizer make_normalizer(const TokenizerJson& spec);
/// SentencePiece's table of replacements.
TextNormalizer precompiled_normalizer(const std::string& base64);

/// A part of a text that no token reaches out of.
struct PreToken {
  std::string characters;
  bool starts_text = false;
};
using PreTokenizer = std::function<std::vector<PreToken>(PreToken)>;
PreTokenizer make_pre_tokenizer(const TokenizerJson& spec);
/// Whether a word at the start of a text gets other tokens than it does after a space.
bool keeps_spaces_in_tokens(const TokenizerJson& pre_tokenizer);

class Vocabulary {
 public:
  /// From an object of tokens and ids, or a list of tokens and scores.
  explicit Vocabulary(const TokenizerJson& entries);

  std::optional<int64_t> find(std::string_view token) const;
  /// Throws InputError if it is absent.
  int64_t at(std::string_view token) const;
  /// Appends a token such as <0x0A> for each byte, and is true, if it has them all.
  bool spell_in_bytes(std::string_view bytes, TokenIds& ids) const;
  size_t size() const { return size_; }
  /// In bytes.
  size_t longest() const { return longest_; }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  std::unordered_map<std::string, int64_t, Hash, std::equal_to<>> ids_;
  size_t size_ = 0;
  size_t longest_ = 0;
};

/// Appends the tokens of a pre-token. The vocabulary must outlive it.
using SubwordModel = std::function<void(std::string_view word, TokenIds& ids)>;
SubwordModel make_subword_model(const TokenizerJson& spec, const Vocabulary& vocabulary);
SubwordModel make_bpe(const TokenizerJson& spec, const Vocabulary& vocabulary);
SubwordModel make_unigram(const TokenizerJson& spec, const Vocabulary& vocabulary);

}  // namespace onnxtune::data
