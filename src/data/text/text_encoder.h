#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "data/readers.h"
#include "data/text/corpus.h"
#include "data/text/text_processor.h"
#include "data/text/token_settings.h"
#include "data/text/tokenizer.h"

namespace onnxtune::data {

struct EncodedBatch {
  Tensors fields;        ///< See TextProcessor.
  Truth truth;           ///< The texts, the token mask, and for the words of one row their starts.
  size_t truncated = 0;  ///< Rows.
};

/// Tokenizes, cuts and pads samples for one model. Everything here throws InputError.
class TextEncoder {
 public:
  enum class Side : std::uint8_t { kLeft, kRight };

  explicit TextEncoder(const SourceRequest& request);

  EncodedBatch encode(std::span<const TextSample* const> samples, TextForm form) const;
  /// Of the truth, it gives only the token mask.
  EncodedBatch pad(std::span<const TokenizedText> rows, Side side) const;
  /// Refuses an id that the model does not know.
  void check_ids(std::span<const int64_t> ids) const;

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const std::shared_ptr<const TextProcessor>& processor() const { return processor_; }
  size_t max_tokens() const { return truncation_.max_tokens; }
  const std::vector<fs::path>& files() const { return settings_.files; }

 private:
  std::vector<TokenizedText> rows_of(const TextSample& sample, TextForm form) const;

  Tokenizer tokenizer_;
  TokenSettings settings_;
  std::shared_ptr<const TextProcessor> processor_;
  Truncation truncation_;
};

}  // namespace onnxtune::data
