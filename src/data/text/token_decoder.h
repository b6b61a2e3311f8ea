#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace onnxtune::data {

/// Turns ids into text, as Hugging Face's `tokenizers` does when it skips special tokens. Cheap to
/// copy, and thread-safe.
class TokenDecoder {
 public:
  /// Throws InputError, which names a decoder that is not supported.
  explicit TokenDecoder(std::string_view tokenizer_json);

  /// Always valid UTF-8. Ids that the vocabulary lacks are skipped.
  std::string decode(std::span<const int64_t> ids) const;

 private:
  struct Stages;
  std::shared_ptr<const Stages> stages_;
};

}  // namespace onnxtune::data
