#include "data/text/columns.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/indices.h"
#include "data/table.h"

namespace onnxtune::data {
namespace {

using Titles = std::initializer_list<std::string_view>;

// As plain_title() gives them; the first that a table has is taken.
constexpr std::array<std::array<std::string_view, 2>, 12> kPairTitles{{{"sentence1", "sentence2"},
                                                                       {"sentencea", "sentenceb"},
                                                                       {"text1", "text2"},
                                                                       {"texta", "textb"},
                                                                       {"text", "textpair"},
                                                                       {"premise", "hypothesis"},
                                                                       {"question1", "question2"},
                                                                       {"question", "sentence"},
                                                                       {"question", "passage"},
                                                                       {"question", "context"},
                                                                       {"query", "passage"},
                                                                       {"1string", "2string"}}};
constexpr Titles kTextTitles{"tokens", "words",       "text",    "sentence", "review",  "tweet",
                             "phrase", "commenttext", "comment", "content",  "document"};
constexpr Titles kTagTitles{"nertags", "tags"};
constexpr Titles kClassTitles{"goldlabel", "isduplicate", "quality", "sentiment", "intent"};
constexpr Titles kScoreTitles{"score", "similarity", "similarityscore", "relatednessscore"};

/// In lower case, without spaces and punctuation.
std::string plain_title(std::string_view title) {
  std::string plain = lower_case(title);
  std::erase_if(plain, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return plain;
}

std::optional<size_t> column_titled(std::span<const std::string> titles, Titles wanted) {
  for (const std::string_view title : wanted) {
    auto found = std::ranges::find(titles, title);
    if (found == titles.end()) found = std::ranges::find(titles, plain_title(title), plain_title);
    if (found != titles.end() && !found->empty()) return found - titles.begin();
  }
  return std::nullopt;
}

std::vector<size_t> titled_text_columns(std::span<const std::string> titles) {
  for (const auto& [first, second] : kPairTitles) {
    const auto a = column_titled(titles, {first});
    const auto b = column_titled(titles, {second});
    if (a && b) return {*a, *b};
  }
  if (const auto one = column_titled(titles, kTextTitles)) return {*one};
  return {};
}

std::optional<size_t> titled_label_column(std::span<const std::string> titles) {
  return named_label_column(titles)
      .or_else([&] { return column_titled(titles, kClassTitles); })
      .or_else([&] { return column_titled(titles, kScoreTitles); });
}

std::string column_names(const TextTable& table, std::span<const size_t> columns) {
  std::vector<std::string> names;
  for (const size_t column : columns) {
    const bool has_title = !table.titles.empty() && !table.titles[column].empty();
    names.push_back(has_title ? text("'{}'", table.titles[column]) : std::to_string(column + 1));
  }
  return join_some(names, 8);
}

size_t chosen_column(const TextTable& table, const std::string& name, OptionId option) {
  if (const auto titled = column_titled(table.titles, {name})) return *titled;
  const size_t number = parse_number<size_t>(name).value_or(0);
  if (number >= 1 && number <= table.width()) return number - 1;
  throw input_error("{}: there is no column '{}', only {}", option, name,
                    column_names(table, indices(table.width())));
}

enum class ColumnKind : std::uint8_t { kEmpty, kIndex, kNumbers, kNames, kProse };

ColumnKind kind_of_column(const TextTable& table, size_t column) {
  size_t filled = 0;
  size_t numbers = 0;
  size_t phrases = 0;
  bool ascends = table.records.size() > 2;
  std::optional<int64_t> previous;
  std::set<std::string_view> distinct;
  for (const TextRecord& record : table.records) {
    const std::string_view value = trim(record.cells[column].value);
    if (value.empty() && !record.cells[column].items) continue;
    ++filled;
    distinct.insert(value);
    if (real_number(value)) ++numbers;
    // Chinese has no spaces.
    if (std::ranges::any_of(value, [](unsigned char c) { return c == ' ' || c >= 0x80; }))
      ++phrases;
    const std::optional<int64_t> whole = whole_number(value);
    ascends = ascends && whole && (!previous || whole == *previous + 1);
    previous = whole;
  }
  if (filled == 0) return ColumnKind::kEmpty;
  if (ascends) return ColumnKind::kIndex;
  if (numbers * 2 > filled) return ColumnKind::kNumbers;
  const bool varies = distinct.size() * 2 > filled;
  return varies && phrases * 2 > filled ? ColumnKind::kProse : ColumnKind::kNames;
}

std::vector<size_t> columns_of_kind(const TextTable& table,
                                    std::initializer_list<ColumnKind> kinds) {
  std::vector<size_t> columns = indices(table.width());
  std::erase_if(columns, [&](size_t column) {
    return !std::ranges::contains(kinds, kind_of_column(table, column));
  });
  return columns;
}

std::vector<std::string> values_of(const TextRecord& record) {
  return {std::from_range, std::views::transform(record.cells, &TextCell::value)};
}

/// pandas calls columns without a name 0, 1 and so on, and its index nothing.
bool are_column_numbers(std::span<const std::string> titles) {
  if (titles.front().empty()) titles = titles.subspan(1);
  return std::ranges::equal(titles, indices(titles.size()), {}, {},
                            [](size_t number) { return std::to_string(number); });
}

bool is_too_long_for_a_title(std::string_view value) {
  return value.size() > 40 || std::ranges::count(trim(value), ' ') > 2;
}

}  // namespace

bool is_header(const TextRecord& record, const TextOptions& options) {
  const std::vector<std::string> titles = values_of(record);
  const auto is_there = [&](const std::string& name) {
    return !name.empty() && !parse_number<size_t>(name) && column_titled(titles, {name});
  };
  return !titled_text_columns(titles).empty() || std::ranges::any_of(options.columns, is_there) ||
         is_there(options.label_column);
}

bool starts_with_text_header(std::string_view contents) {
  std::string line(contents.substr(0, contents.find('\n')));
  std::ranges::replace_if(line, [](char c) { return c == ';' || c == '|'; }, ',');
  const auto titles = std::ranges::to<std::vector<std::string>>(std::views::split(line, ','));
  const size_t texts = titled_text_columns(titles).size();
  return texts == 2 || (texts == 1 && titled_label_column(titles));
}

bool repeats_below(std::span<const TextRecord> records) {
  const std::vector<std::string> first = values_of(records.front());
  const std::vector<size_t> texts = titled_text_columns(first);
  if (texts.size() != 1 || titled_label_column(first)) return false;
  const size_t column = texts.front();
  const size_t repeats = std::ranges::count_if(records, [&](const TextRecord& record) {
    return column < record.cells.size() && record.cells[column].value == first[column] &&
           values_of(record) != first;
  });
  return repeats * 100 > records.size();
}

bool differs_like_a_header(std::span<const TextRecord> records) {
  const std::vector<std::string> first = values_of(records.front());
  if (are_column_numbers(first)) return true;
  if (std::ranges::any_of(first, is_too_long_for_a_title)) return false;
  bool all_are_new_words = true;
  bool has_word_over_phrases = false;
  for (size_t column = 0; column < first.size(); ++column) {
    const std::string_view title = trim(first[column]);
    if (title.empty()) continue;
    size_t numbers = 0;
    size_t phrases = 0;
    bool recurs = false;
    for (const TextRecord& record : records.subspan(1)) {
      if (column >= record.cells.size()) continue;
      const std::string_view value = trim(record.cells[column].value);
      if (real_number(value)) ++numbers;
      if (value.contains(' ')) ++phrases;
      recurs = recurs || value == title;
    }
    if (recurs || real_number(title)) {
      all_are_new_words = false;
    } else if (numbers * 2 >= records.size() || titled_label_column(first) == column) {
      return true;
    } else if (!title.contains(' ') && phrases * 2 >= records.size()) {
      has_word_over_phrases = true;
    }
  }
  return all_are_new_words && has_word_over_phrases;
}

std::vector<size_t> text_columns(const TextTable& table, const TextOptions& options) {
  std::vector<size_t> columns;
  for (const std::string& name : options.columns)
    columns.push_back(chosen_column(table, name, OptionId("text-column")));
  if (columns.empty()) columns = titled_text_columns(table.titles);
  if (!columns.empty()) return columns;
  if (table.width() == 1) return {0};

  std::optional<size_t> label = titled_label_column(table.titles);
  if (!options.label_column.empty())
    label = chosen_column(table, options.label_column, OptionId("label-column"));
  for (const ColumnKind kind : {ColumnKind::kProse, ColumnKind::kNames}) {
    if (columns.empty()) columns = columns_of_kind(table, {kind});
    std::erase(columns, label);
    // Under other titles, two texts may as well be a heading and its article.
    const bool is_pair = columns.size() == 2 && kind == ColumnKind::kProse && table.titles.empty();
    if (columns.size() == 1 || is_pair) return columns;
  }
  throw input_error("it is not clear which of the columns {} holds the text; give @text-column",
                    column_names(table, indices(table.width())));
}

std::vector<size_t> label_columns(const TextTable& table, std::span<const size_t> texts,
                                  const TextOptions& options,
                                  std::span<const std::string> class_names) {
  if (!options.label_column.empty())
    return {chosen_column(table, options.label_column, OptionId("label-column"))};
  const auto is_text = [&](size_t column) { return std::ranges::contains(texts, column); };
  std::optional<size_t> titled;
  if (table.records.front().cells[texts.front()].items)
    titled = column_titled(table.titles, kTagTitles);
  if (!titled) titled = titled_label_column(table.titles);
  if (titled && !is_text(*titled)) return {*titled};

  std::vector<size_t> columns;
  for (const std::string& name : class_names) {
    if (const auto column = column_titled(table.titles, {name})) columns.push_back(*column);
  }
  if (columns.size() > 1 && columns.size() == class_names.size()) return columns;
  // A header that we can read would have said which holds the labels.
  if (!titled_text_columns(table.titles).empty()) return {};
  columns = columns_of_kind(table, {ColumnKind::kNumbers, ColumnKind::kNames});
  std::erase_if(columns, is_text);
  if (columns.size() < 2) return columns;
  throw input_error(
      "it is not clear which of the columns {} holds the labels; give @label-column or @no-labels",
      column_names(table, columns));
}

bool is_score_title(std::string_view title) {
  return std::ranges::contains(kScoreTitles, plain_title(title));
}

std::optional<double> real_number(std::string_view field) {
  field = trim(field);
  std::string digits(field.substr(field.starts_with('+') ? 1 : 0));
  std::ranges::replace(digits, ',', '.');
  const std::optional<double> value = parse_number<double>(digits);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace onnxtune::data
