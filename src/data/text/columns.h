#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "data/text/text_table.h"

// Which columns of a table hold the text and the labels. See docs/text.md.

namespace onnxtune::data {

/// Whether it has a usual title for text, or one that the options name.
bool is_header(const TextRecord& record, const TextOptions& options);
/// Likewise for the first line, before its separator is known.
bool starts_with_text_header(std::string_view contents);
/// Whether the first record's titles are only values, as "comment" may be a class.
bool repeats_below(std::span<const TextRecord> records);
/// For titles that are not usual: whether the first record has no sentence, and has a word where
/// the others have numbers or sentences.
bool differs_like_a_header(std::span<const TextRecord> records);

/// One, or the two of a pair. Throws InputError if that is not clear.
std::vector<size_t> text_columns(const TextTable& table, const TextOptions& options);

/// None, one, or one for each of the model's classes, in their order. Throws InputError if that is
/// not clear.
std::vector<size_t> label_columns(const TextTable& table, std::span<const size_t> texts,
                                  const TextOptions& options,
                                  std::span<const std::string> class_names);

/// Such as "score" or "similarity".
bool is_score_title(std::string_view title);

/// Finite. It also takes a decimal comma.
std::optional<double> real_number(std::string_view field);

}  // namespace onnxtune::data
