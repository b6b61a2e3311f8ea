#pragma once

#include "quant/rounding.h"

// Several weights in each word of 32 or 64 bits. Read as a fraction from -1/2 to 1/2, a word is a
// number in a mixed radix. A product with the radices before a field wraps around, and so leaves
// that field in front. The later fields stay behind it as a fraction of a step, and rounding allows
// for that. So one multiplication unpacks a word, and a width need not be a whole number of bits.

namespace onnxtune::quant {

constexpr size_t kMostFields = 12;

/// What a word is multiplied by, for each of its fields. `Word` is int32_t or int64_t.
template <typename Word>
const std::vector<Word>& word_multipliers(size_t fields);

/// The value of a field, which spans the range of `Word`.
template <typename Word>
float word_field(Word word, Word multiplier) {
  using Bits = std::make_unsigned_t<Word>;
  return static_cast<float>(
      static_cast<Word>(static_cast<Bits>(word) * static_cast<Bits>(multiplier)));
}

/// How a weight lies in words. Channel c is field c / stride of the words of row c % stride, so the
/// last fields may be spare. Each block of columns has a scale, and those lie in 32-bit words.
struct WordLayout {
  WordLayout(const graph::WeightLayout& layout, size_t fields);

  size_t fields;
  size_t stride;
  size_t width;   ///< Of a block.
  size_t blocks;  ///< With only one, there are no words of scales.
  size_t parts;   ///< A word of scales has a field for each channel, in each of these parts of it.

  size_t part_blocks() const { return blocks / parts; }
};

/// A weight is word_field() x exp(the scale's word_field() x `spread` + its channel's exponent).
struct WordScales {
  std::vector<int32_t> scale_words;  ///< By block of a part, then row.
  std::vector<float> exponents;      ///< Halves, for the spare channels too.
  float spread = 0;
};

template <typename Word>
struct WordWeight : WordScales {
  std::vector<Word> words;  ///< By column, then row.
  double cost = 0;          ///< As in RoundedWeight.
};

template <typename Word>
WordWeight<Word> round_to_words(const Tensor& weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WordLayout& shape);

}  // namespace onnxtune::quant
