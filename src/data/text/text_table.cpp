#include "data/text/text_table.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "base/json.h"
#include "data/text/columns.h"
#include "data/text/unicode.h"

namespace onnxtune::data {
namespace {

constexpr std::array<std::string_view, 3> kJsonExtensions{".json", ".jsonl", ".ndjson"};
constexpr std::array<std::string_view, 3> kTableExtensions{".csv", ".tsv", ".tab"};
constexpr std::array<std::string_view, 5> kConllExtensions{".conll", ".conllu", ".iob", ".iob2",
                                                           ".bio"};

TextTable read_plain_lines(std::string_view contents) {
  TextTable table;
  size_t number = 0;
  for (const auto part : std::views::split(contents, '\n')) {
    const std::string_view line(part);
    ++number;
    if (!without_leading_space(line).empty())
      table.records.push_back({number, {{std::string(line)}}});
  }
  return table;
}

/// Prose may start with a bracket too.
bool holds_json_records(std::string_view contents) {
  contents = trim(contents);
  if (contents.starts_with('{')) return Json::accept(contents.substr(0, contents.find('\n')));
  return contents.starts_with('[') && Json::accept(contents);
}

bool is_said_to_be_table(std::string_view extension, const TextOptions& options) {
  return std::ranges::contains(kTableExtensions, extension) || !options.columns.empty() ||
         !options.label_column.empty();
}

TextTable read_any_kind(std::string_view contents, std::string_view extension,
                        const TextOptions& options) {
  if (std::ranges::contains(kJsonExtensions, extension) || holds_json_records(contents))
    return read_json_records(contents);
  if (std::ranges::contains(kConllExtensions, extension) || looks_like_conll(contents))
    return read_conll(contents);

  std::optional<TextTable> table = read_delimited(contents, "\t", options);
  if (table) return std::move(*table);
  const bool is_table = is_said_to_be_table(extension, options);
  // Prose is full of commas, so under another name only a header makes them separators.
  if (is_table || starts_with_text_header(contents)) {
    table = read_delimited(contents, ";,|", options);
    if (table && (extension != ".tsv" || !table->titles.empty())) return std::move(*table);
  }
  return is_table ? read_one_column(contents, options) : read_plain_lines(contents);
}

}  // namespace

std::string TextTable::place(const TextRecord& record) const {
  return text("{} {}", unit, record.line);
}

void unify_line_ends(std::string& contents) {
  if (contents.ends_with('\x1a')) contents.pop_back();
  size_t kept = 0;
  for (size_t at = 0; at < contents.size(); ++at) {
    if (contents[at] == '\r' && contents[at + 1] == '\n') continue;
    contents[kept++] = contents[at] == '\r' ? '\n' : contents[at];
  }
  contents.resize(kept);
}

bool is_prose(std::string_view contents, std::string_view extension, const TextOptions& options) {
  if (is_said_to_be_table(extension, options) ||
      std::ranges::contains(kJsonExtensions, extension) ||
      std::ranges::contains(kConllExtensions, extension) || holds_json_records(contents))
    return false;
  constexpr size_t kHeaderBytes = 10'000;
  std::string head(contents.substr(0, kHeaderBytes));
  std::ranges::replace(head, '\t', ',');
  return !starts_with_text_header(head);
}

TextTable read_text_table(std::string contents, std::string_view extension,
                          const TextOptions& options) {
  unify_line_ends(contents);
  require_utf8(contents);
  TextTable table = read_any_kind(contents, extension, options);
  if (table.records.empty()) throw input_error("holds no text");
  return table;
}

}  // namespace onnxtune::data
