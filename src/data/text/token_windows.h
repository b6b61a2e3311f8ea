#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/token_decoder.h"
#include "data/text/tokenizer.h"

// Cuts documents into the rows of a language model. See docs/text.md.

namespace onnxtune::data {

/// Chooses parts spread evenly over a file, so that time and memory do not grow with it.
class EvenShare {
 public:
  explicit EvenShare(size_t total_bytes) : total_(total_bytes) {}

  bool is_whole() const { return total_ <= kMostBytes; }
  /// Whether to use the next part of the file.
  bool takes(size_t bytes);
  /// Says what is left out, if anything is.
  void warn(std::vector<std::string>& warnings) const;

 private:
  /// About two million tokens, far more than any interval needs.
  static constexpr size_t kMostBytes = 8'000'000;

  size_t total_;
  size_t seen_ = 0;
  size_t taken_ = 0;
};

struct TextDocument {
  std::string_view contents;
  std::string place;  ///< Of its record. Empty for a whole file, whose lines are counted.
};

struct TokenWindow {
  std::string place;  ///< Where it starts: "line 12".
  std::vector<int64_t> ids;
};

struct TokenWindows {
  std::vector<TokenWindow> rows;
  std::vector<std::string> warnings;
};

struct WindowSize {
  size_t tokens = 0;  ///< With the special ones.
  size_t fewest = 0;  ///< Windows are made shorter to give this many.
};

/// Gives at least one row, or throws InputError.
TokenWindows cut_into_windows(std::span<const TextDocument> documents, const Tokenizer& tokenizer,
                              const TokenDecoder& decoder, WindowSize size);

}  // namespace onnxtune::data
