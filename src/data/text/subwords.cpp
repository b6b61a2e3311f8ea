// The vocabulary, the choice of a model, and the two simple ones: WordPiece and WordLevel.

#include <algorithm>

#include "data/text/components.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

/// Takes the longest token that fits, again and again. If none does, the whole word is unknown.
class WordPiece {
 public:
  WordPiece(const TokenizerJson& spec, const Vocabulary& vocabulary)
      : vocabulary_(&vocabulary),
        unknown_(spec.at("unk_token").get<std::string>()),
        prefix_(spec.at("continuing_subword_prefix").get<std::string>()),
        most_characters_(token_number(spec.at("max_input_chars_per_word"))) {}

  void operator()(std::string_view word, TokenIds& ids) const {
    int64_t characters = 0;
    for_each_character(word, [&](const Character&) { ++characters; });
    const size_t before = ids.size();
    if (characters <= most_characters_ && append_pieces(word, ids)) return;
    ids.resize(before);
    ids.push_back(vocabulary_->at(unknown_));
  }

 private:
  bool append_pieces(std::string_view rest, TokenIds& ids) const {
    for (std::string prefix; !rest.empty(); prefix = prefix_) {
      // A piece that ends inside a character is in no vocabulary.
      std::string piece = prefix + std::string(rest.substr(0, vocabulary_->longest()));
      while (piece.size() > prefix.size() && !vocabulary_->find(piece)) piece.pop_back();
      if (piece.size() == prefix.size()) return false;
      ids.push_back(vocabulary_->at(piece));
      rest.remove_prefix(piece.size() - prefix.size());
    }
    return true;
  }

  const Vocabulary* vocabulary_;
  std::string unknown_;
  std::string prefix_;
  int64_t most_characters_;
};

/// Older files do not name it.
std::string subword_model_type(const TokenizerJson& spec) {
  if (spec.contains("type")) return spec.at("type").get<std::string>();
  if (spec.contains("merges")) return "BPE";
  if (spec.contains("max_input_chars_per_word")) return "WordPiece";
  return spec.at("vocab").is_array() ? "Unigram" : "WordLevel";
}

}  // namespace

Vocabulary::Vocabulary(const TokenizerJson& entries) : size_(entries.size()) {
  ids_.reserve(size_);
  int64_t place = 0;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry, ++place) {
    std::string token = entries.is_array() ? entry->at(0).get<std::string>() : entry.key();
    longest_ = std::max(longest_, token.size());
    ids_[std::move(token)] = entries.is_array() ? place : token_number(*entry);
  }
}

std::optional<int64_t> Vocabulary::find(std::string_view token) const {
  const auto found = ids_.find(token);
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Vocabulary::at(std::string_view token) const {
  const std::optional<int64_t> id = find(token);
  if (!id) throw input_error("the tokenizer's vocabulary lacks '{}'", token);
  return *id;
}

bool Vocabulary::spell_in_bytes(std::string_view bytes, TokenIds& ids) const {
  TokenIds spelled;
  for (const char byte : bytes) {
    const std::optional<int64_t> id = find(text("<0x{:02X}>", static_cast<uint8_t>(byte)));
    if (!id) return false;
    spelled.push_back(*id);
  }
  ids.append_range(spelled);
  return true;
}

SubwordModel make_subword_model(const TokenizerJson& spec, const Vocabulary& vocabulary) {
  const std::string type = subword_model_type(spec);
  if (type == "BPE") return make_bpe(spec, vocabulary);
  if (type == "Unigram") return make_unigram(spec, vocabulary);
  if (type == "WordPiece") return WordPiece(spec, vocabulary);
  if (type != "WordLevel") throw unknown_component("model", type);
  return [&vocabulary, unknown = spec.at("unk_token").get<std::string>()](std::string_view word,
                                                                          TokenIds& ids) {
    ids.push_back(vocabulary.at(vocabulary.find(word) ? word : unknown));
  };
}

}  // namespace onnxtune::data
