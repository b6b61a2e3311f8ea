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

/// Also inside quotes, so that a file from Windows gives the same tokens.
void unify_line_ends(std::string& contents) {
  if (contents.ends_with('\x1a')) contents.pop_back();
  size_t kept = 0;
  for (size_t at = 0; at < contents.size(); ++at) {
    if (contents[at] == '\r' && contents[at + 1] == '\n') continue;
    contents[kept++] = contents[at] == '\r' ? '\n' : contents[at];
  }
  contents.resize(kept);
}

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

TextTable read_any_kind(std::string_view contents, std::string_view extension,
                        const TextOptions& options) {
  const auto is_named = [&](std::initializer_list<std::string_view> extensions) {
    return std::ranges::contains(extensions, extension);
  };
  if (is_named({".json", ".jsonl", ".ndjson"}) || holds_json_records(contents))
    return read_json_records(contents);
  if (is_named({".conll", ".conllu", ".iob", ".iob2", ".bio"}) || looks_like_conll(contents))
    return read_conll(contents);

  std::optional<TextTable> table = read_delimited(contents, "\t", options);
  if (table) return std::move(*table);
  const bool is_table = is_named({".csv", ".tsv", ".tab"}) || !options.columns.empty() ||
                        !options.label_column.empty();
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

TextTable read_text_table(std::string contents, std::string_view extension,
                          const TextOptions& options) {
  unify_line_ends(contents);
  require_utf8(contents);
  TextTable table = read_any_kind(contents, extension, options);
  if (table.records.empty()) throw input_error("holds no text");
  return table;
}

}  // namespace onnxtune::data
