#include "quant/words.h"

#include <array>
#include <cmath>
#include <functional>
#include <ranges>

#include "quant/lanes.h"

namespace onnxtune::quant {

/// Some rows of the words.
struct WordRows {
  size_t first;
  size_t count;
};

struct WordField {
  double steps;
  float limit;  ///< Of its codes, on both sides.
};

namespace {

template <typename Word>
constexpr double kWordValues = sizeof(Word) == 4 ? 0x1p32 : 0x1p64;
constexpr size_t kLeastWidth = 16;
/// Its channel is zero, as far as a float can tell.
constexpr float kLeastPeak = 1e-17F;
/// So many rows of words are filled at once.
constexpr size_t kRowsAtOnce = 128;

/// An odd number of steps has a range that is the same on both sides. The last field takes what is
/// left, which is no whole number, and so needs a step to spare.
template <typename Word>
std::vector<WordField> fields_of(size_t count) {
  std::vector<WordField> fields;
  double left = kWordValues<Word>;
  for (size_t field = count; field > 1; --field) {
    const double even = std::pow(left, 1 / static_cast<double>(field));
    const double wanted = std::pow(left / (even + 1), 1 / static_cast<double>(field - 1));
    const auto limit = static_cast<float>(std::floor(wanted / 2));
    left /= fields.emplace_back(2 * limit + 1, limit).steps;
  }
  fields.push_back({left, static_cast<float>(std::floor(left / 2 - 0.501))});
  return fields;
}

/// Sets the code of a field in each word, given what lies behind it as a fraction of a step. The
/// field is then (code + dither) / steps.
using ChooseCodes =
    std::function<void(size_t field, std::span<const float> dither, std::span<float> codes)>;

/// The last field is guessed first, from -1/2 to 1/2, since all the others lie in front of it. It
/// is chosen last, since they decide where its steps fall.
template <typename Word>
std::vector<Word> fill_words(std::span<const WordField> fields, std::vector<float> guesses,
                             const ChooseCodes& choose) {
  std::vector<float> dither = std::move(guesses);
  for (float& guess : dither) guess = std::min(std::max(guess, -0.5F), 0.5F);
  std::vector<Word> words(dither.size());
  std::vector<float> codes(dither.size());
  Word unit = 1;
  for (size_t field = fields.size() - 1; field-- > 0;
       unit *= static_cast<Word>(fields[field].steps)) {
    choose(field, dither, codes);
    const auto step = static_cast<float>(1 / fields[field].steps);
    for (size_t i = 0; i < words.size(); ++i) {
      words[i] += static_cast<int32_t>(codes[i]) * unit;
      dither[i] = (std::exchange(codes[i], 0) + dither[i]) * step;
    }
  }
  // So far they count in whole ranges of the last field. The quotient may miss the nearest word by
  // one or two, and that field then shows by how much.
  const auto step = static_cast<float>(1 / static_cast<double>(unit));
  for (size_t i = 0; i < words.size(); ++i) {
    const auto near =
        static_cast<Word>(static_cast<long double>(words[i]) * kWordValues<Word> / unit);
    const float off = word_field(near, unit) * step;
    const auto whole = static_cast<Word>(off + std::copysign(0.5F, off));
    words[i] = near - whole;
    dither[i] = off - static_cast<float>(whole);
  }
  choose(fields.size() - 1, dither, codes);
  for (size_t i = 0; i < words.size(); ++i) words[i] += static_cast<int32_t>(codes[i]);
  return words;
}

/// Calls `visit` for the channels of a field in those rows, with the row at which they begin.
template <typename Visit>
void for_field_lanes(const Tensor& weight, const graph::WeightLayout& layout,
                     const WordLayout& shape, size_t field, WordRows rows, const Visit& visit) {
  const size_t start = field * shape.stride + rows.first;
  for_each_lanes(weight, layout, start, std::min(start + rows.count, layout.channels()),
                 [&](Lanes& lanes, size_t first) { visit(lanes, first % shape.stride); });
}

/// The logarithm of what a unit of each block's fields should be worth, by field, block and row.
template <typename Word>
std::vector<float> wanted_exponents(const Tensor& weight, const graph::WeightLayout& layout,
                                    const WordLayout& shape) {
  const size_t each = shape.blocks * shape.stride;
  std::vector<float> peaks(shape.fields * each);
  for (size_t field = 0; const auto [steps, limit] : fields_of<Word>(shape.fields)) {
    const std::span<float> own = std::span(peaks).subspan(field * each, each);
    for_field_lanes(
        weight, layout, shape, field++, {0, shape.stride}, [&](Lanes& lanes, size_t row) {
          for (size_t block = 0; block < shape.blocks; ++block) {
            column_peaks(
                {lanes.column(block * shape.width).data(), shape.width, lanes.count, lanes.count},
                own.subspan(block * shape.stride + row, lanes.count));
          }
        });
    const auto worth = static_cast<float>(steps / (limit + 0.5) / kWordValues<Word>);
    for (float& peak : own) peak = std::log(worth * std::max(std::abs(peak), kLeastPeak));
  }
  return peaks;
}

/// The part of a block's exponent that its words of scales give.
float block_exponent(const WordScales& weight, const WordLayout& shape,
                     std::span<const int32_t> multipliers, size_t field, size_t block, size_t row) {
  if (shape.blocks == 1) return 0;
  const size_t each = shape.part_blocks();
  return weight.spread * word_field(weight.scale_words[block % each * shape.stride + row],
                                    multipliers[field * shape.parts + block / each]);
}

/// Sets all but the weight's own words.
void choose_scales(WordScales& result, std::span<const float> wanted, const WordLayout& shape) {
  const auto [fields, stride, width, blocks, parts] = shape;
  const auto row_of = [&](size_t field, size_t block) {
    return wanted.subspan((field * blocks + block) * stride, stride);
  };
  std::vector<float> tops(fields * stride, -INFINITY);
  std::vector<float> gaps;
  for (size_t field = 0; field < fields; ++field) {
    float* own = &tops[field * stride];
    for (size_t block = 0; block < blocks; ++block)
      std::ranges::transform(row_of(field, block), std::span(own, stride), own, std::ranges::max);
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t row = 0; row < stride; row += 7)
        gaps.push_back(own[row] - row_of(field, block)[row]);
    }
  }
  if (blocks > 1) {
    // A channel's scales reach from its largest block down to most of the others.
    const auto most = gaps.begin() + std::ssize(gaps) * 9 / 10;
    std::ranges::nth_element(gaps, most);
    const std::vector<WordField> codes = fields_of<int32_t>(fields * parts);
    const float spread =
        std::clamp(*most, 0.3F, 8.0F) * static_cast<float>(codes[0].steps) / (2 * codes[0].limit);
    result.spread = spread / static_cast<float>(kWordValues<int32_t>);
    const size_t count = shape.part_blocks() * stride;
    const auto code_for = [&](size_t field, size_t i) {
      const float below = tops[field / parts * stride + i % stride] - wanted[field * count + i];
      return codes[field].limit - 0.5F - below * static_cast<float>(codes[field].steps) / spread;
    };
    std::vector<float> guesses(count);
    for (size_t i = 0; i < count; ++i)
      guesses[i] = std::max(code_for(codes.size() - 1, i) + 0.5F, -codes.back().limit) /
                   static_cast<float>(codes.back().steps);
    result.scale_words =
        fill_words<int32_t>(codes, std::move(guesses), [&](size_t field, auto dither, auto own) {
          for (size_t i = 0; i < count; ++i)
            own[i] = std::max(std::ceil(code_for(field, i) - dither[i]), -codes[field].limit);
        });
  }
  // The least with which no block is too small.
  const std::span<const int32_t> multipliers = word_multipliers<int32_t>(fields * parts);
  result.exponents.assign(tops.size(), -INFINITY);
  for (size_t field = 0; field < fields; ++field) {
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t row = 0; row < stride; ++row) {
        float& least = result.exponents[field * stride + row];
        least = std::max(least, row_of(field, block)[row] -
                                    block_exponent(result, shape, multipliers, field, block, row));
      }
    }
  }
  for (float& exponent : result.exponents) {
    // Rounding to a half may take this share off.
    const float upper = exponent + std::abs(exponent) / 2048;
    exponent = static_cast<float>(static_cast<Half>(upper));
  }
}

/// What a whole word would be worth in the blocks of some lanes, by block and lane.
template <typename Word>
std::vector<float> spans_of(const WordWeight<Word>& weight, const WordLayout& shape, size_t field,
                            WordRows rows) {
  const std::span<const int32_t> multipliers =
      word_multipliers<int32_t>(shape.fields * shape.parts);
  std::vector<float> spans;
  for (size_t block = 0; block < shape.blocks; ++block) {
    for (size_t row = rows.first; row < rows.first + rows.count; ++row) {
      spans.push_back(static_cast<float>(kWordValues<Word>) *
                      std::exp(block_exponent(weight, shape, multipliers, field, block, row) +
                               weight.exponents[field * shape.stride + row]));
    }
  }
  return spans;
}

}  // namespace

template <typename Word>
const std::vector<Word>& word_multipliers(size_t fields) {
  static const auto table = [] {
    std::array<std::vector<Word>, kMostFields + 1> all;
    for (size_t count = sizeof(Word) / 2; count <= kMostFields; ++count) {
      all[count] = {1};
      for (const WordField& field : fields_of<Word>(count) | std::views::take(count - 1))
        all[count].push_back(all[count].back() * static_cast<Word>(field.steps));
    }
    return all;
  }();
  return table.at(fields);
}

WordLayout::WordLayout(const graph::WeightLayout& layout, size_t word_fields)
    : fields(word_fields), stride((layout.channels() + fields - 1) / fields) {
  // The taps of one kernel are of a like size, so they stay together.
  const size_t step = layout.taps <= kLeastWidth ? layout.taps : 1;
  width = std::min(layout.columns, (kLeastWidth + step - 1) / step * step);
  while (layout.columns % width != 0) width += step;
  blocks = layout.columns / width;
  parts = kMostFields / fields;
  while (blocks % parts != 0) --parts;
}

template <typename Word>
WordWeight<Word> round_to_words(const Tensor& weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WordLayout& shape) {
  WordWeight<Word> result;
  result.words.resize(layout.columns * shape.stride);
  choose_scales(result, wanted_exponents<Word>(weight, layout, shape), shape);
  const std::vector<WordField> fields = fields_of<Word>(shape.fields);
  for (WordRows rows{}; (rows.first += rows.count) < shape.stride;) {
    rows.count = std::min(kRowsAtOnce, shape.stride - rows.first);
    const auto at = [&](size_t column, size_t row) {
      return column * rows.count + row - rows.first;
    };
    std::vector<float> guesses(layout.columns * rows.count);
    for_field_lanes(weight, layout, shape, shape.fields - 1, rows, [&](Lanes& lanes, size_t row) {
      const std::vector<float> spans =
          spans_of(result, shape, shape.fields - 1, {row, lanes.count});
      for (size_t column = 0; column < layout.columns; ++column) {
        std::ranges::transform(lanes.column(column),
                               std::span(spans).subspan(column / shape.width * lanes.count),
                               &guesses[at(column, row)], std::divides());
      }
    });
    const auto choose = [&](size_t field, std::span<const float> dither, std::span<float> codes) {
      for_field_lanes(weight, layout, shape, field, rows, [&](Lanes& lanes, size_t row) {
        lanes.block = shape.width;
        lanes.scales = spans_of(result, shape, field, {row, lanes.count});
        for (float& scale : lanes.scales) scale /= static_cast<float>(fields[field].steps);
        lanes.dither = {&dither[at(0, row)], layout.columns, lanes.count, rows.count};
        result.cost += round_lanes(lanes, models[(field * shape.stride + row) / layout.rows],
                                   {-fields[field].limit, fields[field].limit});
        for (size_t column = 0; column < layout.columns; ++column)
          std::ranges::copy(lanes.column(column), &codes[at(column, row)]);
      });
    };
    const std::vector<Word> words = fill_words<Word>(fields, std::move(guesses), choose);
    for (size_t column = 0; column < layout.columns; ++column)
      std::copy_n(&words[at(column, rows.first)], rows.count,
                  &result.words[column * shape.stride + rows.first]);
  }
  return result;
}

template const std::vector<int32_t>& word_multipliers(size_t);
template const std::vector<int64_t>& word_multipliers(size_t);
template WordWeight<int32_t> round_to_words(const Tensor&, const graph::WeightLayout&,
                                            std::span<const ErrorModel>, const WordLayout&);
template WordWeight<int64_t> round_to_words(const Tensor&, const graph::WeightLayout&,
                                            std::span<const ErrorModel>, const WordLayout&);

}  // namespace onnxtune::quant
