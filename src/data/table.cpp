#include "data/table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "base/error.h"
#include "data/readers.h"

namespace onnxtune::data {
namespace {

using Fields = std::vector<std::string>;

/// The separator and the columns are found from this many lines.
constexpr size_t kHeadLines = 200;

struct Line {
  size_t number;
  std::string_view contents;
  Fields fields;
};

bool is_file_name(std::string_view field) { return reader_of_file(field) != nullptr; }

/// Trims, also of the no-break spaces that spreadsheets and web pages leave.
std::string clean(std::string_view field) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  for (field = trim(field); field.starts_with(kNoBreakSpace);) field = trim(field.substr(2));
  while (field.ends_with(kNoBreakSpace)) field = trim(field.substr(0, field.size() - 2));
  return std::string(field);
}

/// Gives the lines that are neither empty nor comments, without their fields.
class LineReader {
 public:
  explicit LineReader(std::string_view contents) : rest_(contents) {}

  std::optional<Line> next() {
    while (!rest_.empty()) {
      const size_t end = std::min(rest_.find_first_of("\r\n\x1a"), rest_.size());
      const std::string_view line = rest_.substr(0, end);
      const size_t break_size = rest_.substr(end).starts_with("\r\n") ? 2 : 1;
      rest_.remove_prefix(std::min(end + break_size, rest_.size()));
      ++number_;
      const bool comment = trim(line).starts_with("# ");
      if (!comment && line.find_first_not_of(" \t,;|\"") != std::string_view::npos)
        return Line{number_, line, {}};
    }
    return std::nullopt;
  }

 private:
  std::string_view rest_;
  size_t number_ = 0;
};

Fields split_at(std::string_view line, char separator) {
  Fields fields(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quoted && line.substr(at).starts_with("\"\"")) {
      fields.back() += line[++at];
    } else if (c == '"' && (quoted || trim(fields.back()).empty())) {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      fields.emplace_back();
    } else {
      fields.back() += c;
    }
  }
  for (std::string& field : fields) field = clean(field);
  return fields;
}

/// Splits at spaces, except inside a file name, which ends with its extension.
Fields split_words(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('"')) {
    for (size_t end = line.size(); end != std::string_view::npos && end > 0;
         end = line.find_last_of(" \t", end - 1)) {
      std::string_view name = line.substr(0, end);
      if (name.ends_with(':')) name.remove_suffix(1);
      if (is_file_name(name)) return {clean(name), clean(line.substr(end))};
    }
  }
  Fields words = split_at(line, ' ');
  std::erase(words, "");
  return words;
}

bool has_file_name(const Fields& fields) { return std::ranges::any_of(fields, is_file_name); }

/// How many lines a separator splits, or 0 unless that is most. Where lines name files, only
/// those count, and the name must be set apart: a comma in a few names does not make a table.
size_t lines_split_by(char separator, std::span<const Line> lines) {
  size_t named = 0;
  size_t named_and_split = 0;
  size_t split = 0;
  for (const Line& line : lines) {
    const Fields fields = split_at(line.contents, separator);
    if (fields.size() > 1) ++split;
    if (fields.size() > 1 && has_file_name(fields)) ++named_and_split;
    if (has_file_name(fields) || has_file_name(split_words(line.contents))) ++named;
  }
  if (named > 0) return named_and_split * 2 > named ? lines.size() + named_and_split : 0;
  return split * 2 > lines.size() ? split : 0;
}

std::optional<char> find_separator(std::span<const Line> lines) {
  const auto score = [&](char separator) { return lines_split_by(separator, lines); };
  const char best = std::ranges::max({'\t', ';', ',', '|'}, {}, score);
  return score(best) > 0 ? std::optional(best) : std::nullopt;
}

size_t filled(const Fields& fields) { return fields.size() - std::ranges::count(fields, ""); }

struct Columns {
  size_t first_row = 0;
  std::optional<size_t> name;
  std::optional<size_t> label;
};

/// For a table in which no field has a file's extension: bare classes, or ids and classes.
Columns columns_without_files(std::span<const Line> lines) {
  Columns columns;
  // Judged by the lower half: the first line may be a title, and any one line may lack its class.
  const auto below = lines.subspan(lines.size() / 2);
  const bool bare =
      std::ranges::all_of(below, [](const Line& line) { return filled(line.fields) == 1; });
  for (size_t row = 0; row < std::min<size_t>(lines.size(), 10) && !columns.label; ++row) {
    columns.label = named_label_column(lines[row].fields);
    if (columns.label) columns.first_row = row + 1;
  }
  if (!columns.label) columns.label = bare ? 0 : 1;
  if (bare) return columns;
  const size_t name = *columns.label == 0 ? 1 : 0;
  columns.name = name;
  // A row of units, or the header that pandas writes above an index.
  const auto has_name = [&](const Line& line) {
    return name < line.fields.size() && !line.fields[name].empty();
  };
  columns.first_row =
      std::ranges::find_if(lines.subspan(columns.first_row), has_name) - lines.begin();
  return columns;
}

Columns find_columns(std::span<const Line> lines) {
  const auto first =
      std::ranges::find_if(lines, [](const Line& line) { return has_file_name(line.fields); });
  if (first == lines.end()) return columns_without_files(lines);

  const Fields& fields = first->fields;
  const auto name =
      static_cast<size_t>(std::ranges::find_if(fields, is_file_name) - fields.begin());
  Columns columns{.first_row = static_cast<size_t>(first - lines.begin()), .name = name};
  const bool has_header =
      first != lines.begin() && std::prev(first)->fields.size() == fields.size();
  // A row of units may stand between the titles and the data.
  for (auto line = first; line != lines.begin() && !columns.label;) {
    if ((--line)->fields.size() != fields.size()) break;
    columns.label = named_label_column(line->fields);
  }
  if (columns.label && columns.label != name) return columns;

  columns.label = name + 1;
  if (name == 1 && fields.size() == 2 && !has_header) columns.label = 0;
  if (has_header && name + 2 < fields.size() && !fields[name + 2].empty()) {
    throw input_error("line {}: it is not clear which column holds the class; call it 'label'",
                      std::prev(first)->number);
  }
  return columns;
}

}  // namespace

std::optional<int64_t> whole_number(std::string_view field) {
  std::string digits(field.substr(field.starts_with('+') ? 1 : 0));
  std::ranges::replace(digits, ',', '.');
  const auto value = parse_number<double>(digits);
  if (!value || std::abs(*value) > 1e15 || *value != std::trunc(*value)) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<size_t> named_label_column(std::span<const std::string> header) {
  // Where a file has both class numbers and class names, the numbers win.
  constexpr std::array<std::string_view, 11> kTitles{"classid", "classindex", "classidx", "labelid",
                                                     "label",   "labels",     "target",   "class",
                                                     "y",       "category",   "classname"};
  Fields titles;
  for (const std::string& field : header) {
    std::string title = lower_case(field);
    std::erase_if(title, [](char c) { return c < 'a' || c > 'z'; });
    titles.push_back(std::move(title));
  }
  for (const std::string_view title : kTitles) {
    const auto found = std::ranges::find(titles, title);
    if (found != titles.end()) return found - titles.begin();
  }
  return std::nullopt;
}

void for_each_row(std::string_view contents, const TakeRow& take) {
  if (looks_like_json(contents)) {
    for_each_json_row(contents, take);
    return;
  }
  LineReader reader(contents);
  std::vector<Line> head;
  for (std::optional<Line> line; head.size() < kHeadLines && (line = reader.next());)
    head.push_back(*line);
  if (head.empty()) return;
  const std::optional<char> separator = find_separator(head);
  const auto split = [&](Line& line) {
    line.fields = separator ? split_at(line.contents, *separator) : split_words(line.contents);
  };
  std::ranges::for_each(head, split);
  const Columns columns = find_columns(head);
  const auto give = [&](const Line& line) {
    const auto field = [&](std::optional<size_t> column) {
      return column && *column < line.fields.size() ? line.fields[*column] : "";
    };
    take({line.number, field(columns.name), field(columns.label)});
  };
  std::ranges::for_each(std::span(head).subspan(columns.first_row), give);
  while (std::optional<Line> line = reader.next()) {
    split(*line);
    give(*line);
  }
}

}  // namespace onnxtune::data
