#include "tasks/speech/transcript.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "base/indices.h"
#include "data/text/unicode.h"

namespace onnxtune::tasks {
namespace {

const utf8proc_uint8_t* as_utf8proc_bytes(std::string_view bytes) {
  return reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
}

/// A model that writes bytes may stop inside a character.
std::string with_valid_characters(std::string_view rest) {
  std::string valid;
  while (!rest.empty()) {
    utf8proc_int32_t point = 0;
    const utf8proc_ssize_t size =
        utf8proc_iterate(as_utf8proc_bytes(rest), std::ssize(rest), &point);
    append_utf8(valid, size > 0 ? static_cast<uint32_t>(point) : 0xfffdU);
    rest.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return valid;
}

std::string case_folded(std::string_view valid) {
  constexpr auto kOptions =
      static_cast<utf8proc_option_t>(UTF8PROC_COMPAT | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(as_utf8proc_bytes(valid), std::ssize(valid), &mapped, kOptions);
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  ensure(size >= 0, "text that can be folded");
  return {reinterpret_cast<const char*>(mapped), static_cast<size_t>(size)};
}

/// Levenshtein's table, row by row. `take` gets the last edit of a best script for each pair.
template <typename Take>
size_t fill_edit_table(TextUnits reference, TextUnits other, const Take& take) {
  std::vector<size_t> costs = indices(other.size() + 1);
  for (const std::string_view unit : reference) {
    size_t diagonal = costs[0]++;
    for (size_t k = 0; k < other.size(); ++k) {
      const bool same = unit == other[k];
      const size_t paired = diagonal + (same ? 0 : 1);
      diagonal = costs[k + 1];
      costs[k + 1] = std::min(paired, std::min(diagonal, costs[k]) + 1);
      if (costs[k + 1] == paired) {
        take(same ? Edit::kKept : Edit::kSubstituted);
      } else {
        take(diagonal <= costs[k] ? Edit::kDeleted : Edit::kInserted);
      }
    }
  }
  return costs.back();
}

}  // namespace

std::string normalize_transcript(std::string_view transcript) {
  std::string normalized;
  bool after_space = false;
  const auto take = [&](const data::Character& character) {
    const utf8proc_category_t kind =
        utf8proc_category(static_cast<utf8proc_int32_t>(character.point));
    if (data::is_white_space(character.point) || kind == UTF8PROC_CATEGORY_PD) {
      after_space = true;
    } else if (kind < UTF8PROC_CATEGORY_PC || kind > UTF8PROC_CATEGORY_PO) {
      if (std::exchange(after_space, false) && !normalized.empty()) normalized += ' ';
      normalized += character.bytes;
    }
  };
  data::for_each_character(case_folded(with_valid_characters(transcript)), take);
  return normalized;
}

std::vector<std::string_view> transcript_words(std::string_view normalized) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(normalized, ' ')) words.emplace_back(word);
  return words;
}

std::vector<std::string_view> transcript_characters(std::string_view normalized) {
  std::vector<std::string_view> characters;
  data::for_each_character(normalized,
                           [&](const data::Character& one) { characters.push_back(one.bytes); });
  return characters;
}

size_t edit_distance(TextUnits reference, TextUnits other) {
  if (std::ranges::equal(reference, other)) return 0;
  return fill_edit_table(reference, other, [](Edit /*last*/) {});
}

std::vector<Edit> edit_script(TextUnits reference, TextUnits other) {
  std::vector<Edit> table;
  fill_edit_table(reference, other, [&](Edit last) { table.push_back(last); });
  std::vector<Edit> script;
  size_t row = reference.size();
  size_t column = other.size();
  while (row > 0 && column > 0) {
    script.push_back(table[(row - 1) * other.size() + column - 1]);
    if (script.back() != Edit::kInserted) --row;
    if (script.back() != Edit::kDeleted) --column;
  }
  script.insert(script.end(), row, Edit::kDeleted);
  script.insert(script.end(), column, Edit::kInserted);
  std::ranges::reverse(script);
  return script;
}

}  // namespace onnxtune::tasks
