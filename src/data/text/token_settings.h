#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/files.h"
#include "data/text/tokenizer.h"

namespace onnxtune::data {

/// What a model's configs say of its tokens.
struct TokenSettings {
  std::optional<size_t> positions;    ///< The most tokens that the model can take.
  std::optional<size_t> usual_limit;  ///< Where its own library cuts a text.
  std::optional<size_t> vocabulary_size;
  int64_t first_position = 0;
  int64_t padding_id = 0;
  bool pads_left = false;
  bool truncates_left = false;
  std::vector<fs::path> files;  ///< Those that were read.
};

/// From `model_config`, which may be empty, and from the tokenizer_config.json and
/// sentence_bert_config.json near the tokenizer's file. Throws InputError.
TokenSettings read_token_settings(const Tokenizer& tokenizer, const fs::path& tokenizer_file,
                                  const fs::path& model_config);

}  // namespace onnxtune::data
