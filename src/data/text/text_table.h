#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxtune/options.h"

// Every kind of text file is first read into one kind of table. Each function throws InputError,
// naming the line.

namespace onnxtune::data {

struct TextCell {
  std::string value;
  std::optional<std::vector<std::string>> items;  ///< In its place, for a list.
};

struct TextRecord {
  size_t line = 0;  ///< From 1. In a JSON list, the number of the entry.
  std::vector<TextCell> cells;
};

/// Every record has as many cells.
struct TextTable {
  std::vector<std::string> titles;  ///< Empty without a header.
  std::vector<TextRecord> records;
  std::string_view unit = "line";     ///< What TextRecord::line counts.
  std::vector<std::string> warnings;  ///< Of rows that were left out on a guess.

  size_t width() const { return records.empty() ? 0 : records.front().cells.size(); }
  /// "line 3".
  std::string place(const TextRecord& record) const;
};

/// Plain lines, CSV, TSV, JSON or CoNLL, going by the contents and by the file's extension, in
/// lower case. It has at least one record.
TextTable read_text_table(std::string contents, std::string_view extension,
                          const TextOptions& options);

/// Also inside quotes, so that a file from Windows gives the same tokens.
void unify_line_ends(std::string& contents);

/// Whether nothing says that it has records: not its name, a header, JSON or the options. Tabs
/// alone do not, as they also indent code and paragraphs.
bool is_prose(std::string_view contents, std::string_view extension, const TextOptions& options);

// The readers of each kind. Lines must end in \n alone.

/// Nothing if no separator of these gives most rows the same columns, at least two.
std::optional<TextTable> read_delimited(std::string_view contents, std::string_view separators,
                                        const TextOptions& options);
/// As CSV, in which a comma is text.
TextTable read_one_column(std::string_view contents, const TextOptions& options);

/// Records that start on lines of their own, or a list of records or of strings.
TextTable read_json_records(std::string_view contents);

struct JsonLine {
  size_t line = 0;
  std::string_view json;
};
/// Up to the end of the line; or, as jq indents a record, from a lone brace to its match.
std::string_view first_json_record(std::string_view rest);
/// All such records, not yet parsed.
std::vector<JsonLine> split_json_lines(std::string_view contents);

/// Whether most lines are a word and, last, a tag such as O or B-PER.
bool looks_like_conll(std::string_view contents);
/// A record for each sentence, with a list for each column. The words are called "tokens", and
/// the last column, or CoNLL-U's parts of speech, "tags".
TextTable read_conll(std::string_view contents);

}  // namespace onnxtune::data
