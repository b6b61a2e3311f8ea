#include "data/text/tokenizer.h"

#include <algorithm>
#include <array>
#include <map>

#include "data/text/added_tokens.h"
#include "data/text/components.h"
#include "data/text/post_processor.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

/// The second is empty unless there is a pair. Neither has type ids yet.
using TokenizedPair = std::array<TokenizedText, 2>;

/// How many tokens of each text fit in `room`.
std::array<size_t, 2> longest_first(size_t first, size_t second, size_t room) {
  if (first + second <= room) return {first, second};
  const size_t shorter = std::min({first, second, room / 2});
  if (first > second) return {room - shorter, shorter};
  return {shorter, room - shorter};
}

TokenizedText fill_template(const TokenTemplate& parts, const TokenizedPair& texts,
                            Truncation truncation) {
  size_t special = 0;
  for (const TemplatePart& part : parts) special += part.special.size();
  if (truncation.max_tokens <= special) {
    throw input_error("a limit of {} leaves no room beside the {}",
                      counted(truncation.max_tokens, "token"), counted(special, "special token"));
  }
  const std::array kept =
      longest_first(texts[0].ids.size(), texts[1].ids.size(), truncation.max_tokens - special);
  TokenizedText result{.truncated = kept[0] + kept[1] < texts[0].ids.size() + texts[1].ids.size()};
  for (const TemplatePart& part : parts) {
    if (part.text) {
      const TokenizedText& own = texts.at(*part.text);
      const size_t count = kept.at(*part.text);
      const size_t start = truncation.keeps_end ? own.ids.size() - count : 0;
      result.ids.append_range(std::span(own.ids).subspan(start, count));
      result.sources.append_range(std::span(own.sources).subspan(start, count));
    }
    result.ids.append_range(part.special);
    result.sources.resize(result.ids.size(), -1);
    result.type_ids.resize(result.ids.size(), part.type_id);
  }
  return result;
}

}  // namespace

struct Tokenizer::Stages {
  explicit Stages(const TokenizerJson& file)
      : normalize(make_normalizer(optional_member(file, "normalizer"))),
        pre_tokenize(make_pre_tokenizer(optional_member(file, "pre_tokenizer"))),
        vocabulary(optional_member(file.at("model"), "vocab")),
        model(make_subword_model(file.at("model"), vocabulary)),
        templates(make_templates(optional_member(file, "post_processor"))),
        word_prefix(keeps_spaces_in_tokens(optional_member(file, "pre_tokenizer")) ? " " : "") {
    if (const TokenizerJson& padding = optional_member(file, "padding"); !padding.is_null())
      padding_id = token_number(padding.at("pad_id"));
    // `tokenizers` numbers these itself, whatever ids the file gives them.
    auto next_id = static_cast<int64_t>(vocabulary.size());
    for (const TokenizerJson& spec : optional_member(file, "added_tokens")) {
      const auto content = spec.at("content").get<std::string>();
      if (content.empty()) continue;
      const int64_t id =
          added_ids.try_emplace(content, vocabulary.find(content).value_or(next_id)).first->second;
      next_id = std::max(next_id, id + 1);
      const bool normalized = member_or(spec, "normalized", !member_or(spec, "special", false));
      (normalized ? added_to_normalized : added_to_raw)
          .add({.content = normalized ? normalize(content) : content,
                .id = id,
                .whole_word = member_or(spec, "single_word", false),
                .strips_left = member_or(spec, "lstrip", false),
                .strips_right = member_or(spec, "rstrip", false)});
    }
  }

  void append(std::string_view input, int64_t source, TokenizedText& tokens) const {
    if (!is_unicode(input)) throw input_error("the text is not UTF-8");
    for (const auto& [raw, id] : added_to_raw.split(input)) {
      if (id) {
        tokens.ids.push_back(*id);
      } else {
        append_normalized(
            normalize(raw),
            raw.begin() == input.begin() && !normalize(first_character(raw).bytes).empty(),
            tokens.ids);
      }
    }
    tokens.sources.resize(tokens.ids.size(), source);
  }

  void append_normalized(std::string_view input, bool starts_text, TokenIds& ids) const {
    for (const auto& [part, id] : added_to_normalized.split(input)) {
      if (id) {
        ids.push_back(*id);
        continue;
      }
      for (const PreToken& word :
           pre_tokenize({std::string(part), starts_text && part.begin() == input.begin()}))
        model(word.characters, ids);
    }
  }

  TextNormalizer normalize;
  PreTokenizer pre_tokenize;
  Vocabulary vocabulary;
  SubwordModel model;
  TokenTemplates templates;
  std::string word_prefix;
  AddedTokens added_to_raw;
  AddedTokens added_to_normalized;
  std::map<std::string, int64_t, std::less<>> added_ids;
  std::optional<int64_t> padding_id;
};

Tokenizer::Tokenizer(std::string_view json) {
  use_tokenizer_json(
      json, [&](const TokenizerJson& file) { stages_ = std::make_shared<const Stages>(file); });
}

TokenizedText Tokenizer::encode(std::string_view input, Truncation truncation) const {
  TokenizedPair texts;
  stages_->append(input, 0, texts[0]);
  return fill_template(stages_->templates.single, texts, truncation);
}

TokenizedText Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                     Truncation truncation) const {
  TokenizedPair texts;
  stages_->append(first, 0, texts[0]);
  stages_->append(second, 1, texts[1]);
  return fill_template(stages_->templates.pair, texts, truncation);
}

TokenizedText Tokenizer::encode_words(std::span<const std::string> words,
                                      Truncation truncation) const {
  TokenizedPair texts;
  int64_t place = 0;
  for (const std::string& word : words) {
    const bool is_plain =
        !word.empty() && !word.starts_with(' ') && !stages_->added_ids.contains(word);
    stages_->append(is_plain ? stages_->word_prefix + word : word, place++, texts[0]);
  }
  return fill_template(stages_->templates.single, texts, truncation);
}

std::vector<int64_t> Tokenizer::encode_bare(std::string_view input) const {
  TokenizedText tokens;
  stages_->append(input, 0, tokens);
  return std::move(tokens.ids);
}

std::vector<int64_t> Tokenizer::leading_tokens() const {
  std::vector<int64_t> ids;
  for (const TemplatePart& part : stages_->templates.single) {
    if (part.text) break;
    for (const int64_t id : part.special) ids.push_back(id);
  }
  return ids;
}

std::optional<int64_t> Tokenizer::id_of(std::string_view token) const {
  const auto added = stages_->added_ids.find(token);
  return added == stages_->added_ids.end() ? stages_->vocabulary.find(token) : added->second;
}

std::optional<int64_t> Tokenizer::padding_id() const { return stages_->padding_id; }

}  // namespace onnxtune::data
