#include "data/text/token_decoder.h"

#include <algorithm>
#include <charconv>
#include <functional>
#include <unordered_map>
#include <utility>

#include "data/text/components.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

using TokenTexts = std::vector<std::string>;
using DecodingStep = std::function<void(TokenTexts&)>;

std::string with_replaced(std::string_view subject, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = subject.find(from)) != std::string_view::npos;) {
    result.append(subject.substr(0, at)).append(to);
    subject.remove_prefix(at + from.size());
  }
  return result.append(subject);
}

void fuse_tokens(TokenTexts& tokens) { tokens = {join(tokens, "")}; }

void decode_byte_level(TokenTexts& tokens) {
  std::string bytes;
  for (const std::string& token : tokens) bytes += byte_level_bytes(token).value_or(token);
  tokens = {repaired_utf8(bytes)};
}

/// Of a token such as <0x0A>.
std::optional<char> spelled_byte(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

void decode_byte_fallback(TokenTexts& tokens) {
  std::string bytes;
  const auto end_run = [&] {
    if (!is_unicode(bytes)) {
      tokens.insert(tokens.end(), bytes.size(), std::string(kReplacementCharacter));
    } else if (!bytes.empty()) {
      tokens.push_back(bytes);
    }
    bytes.clear();
  };
  for (std::string& token : std::exchange(tokens, {})) {
    if (const std::optional<char> byte = spelled_byte(token)) {
      bytes += *byte;
    } else {
      end_run();
      tokens.push_back(std::move(token));
    }
  }
  end_run();
}

DecodingStep metaspace_decoder(const TokenizerJson& spec) {
  const bool prepends = member_or(spec, "add_prefix_space", true) &&
                        member_or<std::string>(spec, "prepend_scheme", "always") != "never";
  return [prepends, mark = spec.at("replacement").get<std::string>()](TokenTexts& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i)
      tokens[i] = with_replaced(tokens[i], mark, i == 0 && prepends ? "" : " ");
  };
}

std::string without_stray_spaces(std::string token) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,", " ' ", " n't", " 'm"})
    token = with_replaced(token, spaced, trim(spaced));
  token = with_replaced(token, " do not", " don't");
  for (const std::string_view spaced : {" 's", " 've", " 're"})
    token = with_replaced(token, spaced, trim(spaced));
  return token;
}

DecodingStep word_piece_decoder(const TokenizerJson& spec) {
  return [prefix = member_or<std::string>(spec, "prefix", "##"),
          cleans = member_or(spec, "cleanup", true)](TokenTexts& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) {
      std::string& token = tokens[i];
      const bool continues = token.starts_with(prefix);
      if (i > 0) token.replace(0, continues ? prefix.size() : 0, continues ? "" : " ");
      if (cleans) token = without_stray_spaces(token);
    }
  };
}

DecodingStep word_suffix_decoder(const TokenizerJson& spec) {
  return [suffix = spec.at("suffix").get<std::string>()](TokenTexts& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i)
      tokens[i] = with_replaced(tokens[i], suffix, i + 1 == tokens.size() ? "" : " ");
  };
}

DecodingStep strip_decoder(const TokenizerJson& spec) {
  return [mark = spec.at("content").get<std::string>(), start = token_number(spec.at("start")),
          stop = token_number(spec.at("stop"))](TokenTexts& tokens) {
    if (mark.empty()) return;
    for (std::string& token : tokens) {
      for (int64_t i = 0; i < start && token.starts_with(mark); ++i) token.erase(0, mark.size());
      for (int64_t i = 0; i < stop && token.ends_with(mark); ++i)
        token.resize(token.size() - mark.size());
    }
  };
}

DecodingStep decoding_step(const TokenizerJson& spec) {
  const auto type = spec.at("type").get<std::string>();
  if (type == "ByteLevel") return decode_byte_level;
  if (type == "ByteFallback") return decode_byte_fallback;
  if (type == "Fuse") return fuse_tokens;
  if (type == "Metaspace") return metaspace_decoder(spec);
  if (type == "WordPiece") return word_piece_decoder(spec);
  if (type == "BPEDecoder") return word_suffix_decoder(spec);
  if (type == "Strip") return strip_decoder(spec);
  if (type != "Replace") throw input_error("the decoder '{}' is not supported", type);
  // The normalizer of this name has the same fields and the same effect.
  return [replace = make_normalizer(spec)](TokenTexts& tokens) {
    for (std::string& token : tokens) token = replace(token);
  };
}

}  // namespace

struct TokenDecoder::Stages {
  explicit Stages(const TokenizerJson& file) {
    const TokenizerJson& decoder = optional_member(file, "decoder");
    for (const TokenizerJson* step : component_steps(decoder, "decoders"))
      steps.push_back(decoding_step(*step));
    if (decoder.is_null()) separator = " ";

    const TokenizerJson& entries = file.at("model").at("vocab");
    std::unordered_map<std::string, int64_t> ids;
    int64_t next_id = 0;
    for (auto entry = entries.begin(); entry != entries.end(); ++entry, ++next_id) {
      const bool is_listed = entries.is_array();
      const std::string token = is_listed ? entry->at(0).get<std::string>() : entry.key();
      const int64_t id = is_listed ? next_id : token_number(*entry);
      ids[token] = id;
      texts[id] = token;
    }
    // Numbered as in Tokenizer.
    for (const TokenizerJson& spec : optional_member(file, "added_tokens")) {
      const auto content = spec.at("content").get<std::string>();
      if (content.empty()) continue;
      const int64_t id = ids.try_emplace(content, next_id).first->second;
      next_id = std::max(next_id, id + 1);
      texts[id] = content;
      if (member_or(spec, "special", false)) texts.erase(id);
    }
  }

  std::unordered_map<int64_t, std::string> texts;  ///< Without the special tokens.
  std::vector<DecodingStep> steps;
  std::string separator;
};

TokenDecoder::TokenDecoder(std::string_view tokenizer_json) {
  use_tokenizer_json(tokenizer_json, [&](const TokenizerJson& file) {
    stages_ = std::make_shared<const Stages>(file);
  });
}

std::string TokenDecoder::decode(std::span<const int64_t> ids) const {
  TokenTexts tokens;
  for (const int64_t id : ids) {
    const auto found = stages_->texts.find(id);
    if (found != stages_->texts.end()) tokens.push_back(found->second);
  }
  for (const DecodingStep& step : stages_->steps) step(tokens);
  return join(tokens, stages_->separator);
}

}  // namespace onnxtune::data
