#pragma once

#include <span>
#include <vector>

#include "base/files.h"

namespace onnxtune::pipeline {

/// Greedy decoding, by the rules of a model's generation_config.json or config.json.
class Greedy {
 public:
  /// `config` may be empty. Throws InputError.
  explicit Greedy(const fs::path& config);

  /// The first token of an encoder-decoder's text. Throws InputError if no config names it.
  int64_t start() const;
  /// The token after `made`, which begins with start().
  int64_t next(std::span<const int64_t> made, std::span<const float> logits) const;
  bool is_end(int64_t token) const { return std::ranges::contains(ends_, token); }
  bool is_finished(std::span<const int64_t> made) const {
    return made.size() >= most_tokens_ || (made.size() > 1 && is_end(made.back()));
  }

 private:
  std::vector<int64_t> start_;
  /// The choices at each place after the start: Whisper's language and task, or BART's first token.
  std::vector<std::vector<int64_t>> prompt_;
  std::vector<int64_t> ends_;
  std::vector<int64_t> suppressed_;
  std::vector<int64_t> suppressed_first_;
  size_t most_tokens_ = 64;
};

}  // namespace onnxtune::pipeline
