#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "data/text/text_table.h"

namespace onnxtune::data {
namespace {

constexpr std::string_view kDocumentStart = "-DOCSTART-";
constexpr size_t kConlluColumns = 10;

bool is_entity_tag(std::string_view field) {
  return field == "O" ||
         (field.size() > 2 && field[1] == '-' && std::string_view("BIESLU").contains(field[0]));
}

/// With tabs, a word may hold a space.
std::vector<std::string> conll_fields(std::string_view line) {
  line = trim(line);
  std::vector<std::string> fields;
  for (const auto part : std::views::split(line, line.contains('\t') ? '\t' : ' ')) {
    const std::string_view field = trim(std::string_view(part));
    if (!field.empty()) fields.emplace_back(field);
  }
  return fields;
}

/// "#" is also a word, which then has a tag.
bool is_conll_comment(std::string_view line, std::span<const std::string> fields) {
  return (line.starts_with("# ") || line == "#") && !is_entity_tag(fields.back());
}

/// Ten columns, of which the first is the word's number: 1, or 1-2 and 1.1 for what is no word.
bool is_conllu_row(std::span<const std::string> fields) {
  return fields.size() == kConlluColumns &&
         fields.front().find_first_not_of("0123456789.-") == std::string::npos;
}

bool numbers_its_words(const TextRecord& sentence) {
  const auto& first = sentence.cells.front().items;
  size_t next = 1;
  return first && std::ranges::all_of(*first, [&](const std::string& field) {
           return parse_number<size_t>(field) == next++;
         });
}

void name_conll_columns(TextTable& table) {
  table.titles.resize(std::max<size_t>(table.width(), 1));
  const bool numbered = table.width() > 2 && std::ranges::all_of(table.records, numbers_its_words);
  table.titles[numbered && table.width() == kConlluColumns ? 3 : table.titles.size() - 1] = "tags";
  table.titles[numbered ? 1 : 0] = "tokens";
}

}  // namespace

bool looks_like_conll(std::string_view contents) {
  constexpr size_t kLines = 500;
  size_t lines = 0;
  size_t tagged = 0;
  for (const auto part : std::views::take(std::views::split(contents, '\n'), kLines)) {
    const std::string_view line(part);
    const std::vector<std::string> fields = conll_fields(line);
    if (line.starts_with(kDocumentStart)) return true;
    if (fields.empty() || is_conll_comment(line, fields)) continue;
    ++lines;
    if (fields.size() > 1 && is_entity_tag(fields.back())) ++tagged;
  }
  return tagged * 5 > lines * 4;
}

TextTable read_conll(std::string_view contents) {
  TextTable table;
  std::vector<std::vector<std::string>> columns;  // Of the sentence in hand.
  size_t start = 0;
  const auto end_sentence = [&] {
    if (columns.empty() || columns.front().empty()) return;
    TextRecord& record = table.records.emplace_back(start);
    for (auto& column : columns) record.cells.push_back({.items = std::exchange(column, {})});
  };
  size_t number = 0;
  for (const auto part : std::views::split(contents, '\n')) {
    const std::string_view line(part);
    const std::vector<std::string> fields = conll_fields(line);
    ++number;
    if (fields.empty() || fields.front() == kDocumentStart) {
      end_sentence();
      continue;
    }
    const bool is_first = columns.empty() || columns.front().empty();
    if (is_first && is_conll_comment(line, fields)) continue;
    if (is_conllu_row(fields) && !parse_number<size_t>(fields.front())) continue;
    if (columns.empty()) columns.resize(fields.size());
    if (fields.size() != columns.size()) {
      throw input_error("line {}: has {}, and the words before it have {}", number,
                        counted(fields.size(), "column"), columns.size());
    }
    if (is_first) start = number;
    for (size_t i = 0; i < fields.size(); ++i) columns[i].push_back(fields[i]);
  }
  end_sentence();
  name_conll_columns(table);
  return table;
}

}  // namespace onnxtune::data
