#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtune::data {

/// Tokens, with the special ones that the model expects around them, and without padding.
struct TokenizedText {
  std::vector<int64_t> ids;
  std::vector<int64_t> type_ids;
  /// For each token, the place of the string that it came from in the call; -1 for a special one.
  std::vector<int64_t> sources;
  bool truncated = false;
};

struct Truncation {
  size_t max_tokens = SIZE_MAX;  ///< With the special ones. The longer of a pair is cut first.
  bool keeps_end = false;
};

/// Applies a tokenizer.json as Hugging Face's `tokenizers` does, but for the padding and truncation
/// that the file may have been saved with. Thread-safe. Everything here throws InputError.
class Tokenizer {
 public:
  /// Refuses a component that is not supported, by its name.
  explicit Tokenizer(std::string_view json);

  TokenizedText encode(std::string_view input, Truncation truncation = {}) const;
  TokenizedText encode_pair(std::string_view first, std::string_view second,
                            Truncation truncation = {}) const;
  /// One text that is cut into words already. Each counts as following a space, as in training.
  TokenizedText encode_words(std::span<const std::string> words, Truncation truncation = {}) const;
  /// Adds no special tokens.
  std::vector<int64_t> encode_bare(std::string_view input) const;

  /// The special tokens that encode() puts before a text.
  std::vector<int64_t> leading_tokens() const;
  std::optional<int64_t> id_of(std::string_view token) const;
  /// Only if the file was saved with padding.
  std::optional<int64_t> padding_id() const;

 private:
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

}  // namespace onnxtune::data
