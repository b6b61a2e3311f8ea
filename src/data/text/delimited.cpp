// CSV and TSV.

#include <algorithm>
#include <map>
#include <ranges>

#include "base/error.h"
#include "data/text/columns.h"
#include "data/text/text_table.h"

namespace onnxtune::data {
namespace {

using TextRecords = std::vector<TextRecord>;

/// The separator and the header are found from this many records.
constexpr size_t kHeadRecords = 200;

struct Dialect {
  char separator = ',';
  bool quotes = true;  ///< GLUE's TSV files have none: there a quotation mark is text.
};

size_t filled_width(const TextRecord& record) {
  size_t width = record.cells.size();
  while (width > 0 && trim(record.cells[width - 1].value).empty()) --width;
  return width;
}

class RecordScanner {
 public:
  RecordScanner(std::string_view contents, Dialect dialect)
      : rest_(contents), dialect_(dialect), ends_{dialect.separator, '\n'} {}

  /// Leaves out empty rows. It reads on past a fault, so that dialects can be compared.
  TextRecords scan(size_t most = SIZE_MAX) {
    TextRecords records;
    while (!rest_.empty() && records.size() < most) {
      TextRecord record{line_};
      for (bool more = true; more;) {
        record.cells.push_back({next_field()});
        more = !rest_.empty() && rest_.front() != '\n';
        skip(1);
      }
      if (filled_width(record) > 0) records.push_back(std::move(record));
    }
    return records;
  }

  /// The first line with a quotation mark that does not close its field.
  std::optional<size_t> fault() const { return fault_; }

 private:
  void skip(size_t count) {
    const std::string_view passed = rest_.substr(0, count);
    line_ += std::ranges::count(passed, '\n');
    rest_.remove_prefix(passed.size());
  }

  std::string next_field() {
    const size_t start = rest_.find_first_not_of(' ');
    if (dialect_.quotes && start != std::string_view::npos && rest_[start] == '"') {
      if (std::optional<std::string> field = quoted_field(start + 1)) return std::move(*field);
      fault_ = fault_.value_or(line_);
    }
    std::string field(rest_.substr(0, rest_.find_first_of(ends_)));
    skip(field.size());
    return field;
  }

  std::optional<std::string> quoted_field(size_t at) {
    for (std::string field;;) {
      const size_t quote = rest_.find('"', at);
      if (quote == std::string_view::npos) return std::nullopt;
      field += rest_.substr(at, quote - at);
      if (rest_.substr(quote).starts_with("\"\"")) {
        field += '"';
        at = quote + 2;
        continue;
      }
      const size_t end = rest_.find_first_not_of(' ', quote + 1);
      if (end != std::string_view::npos && !ends_.contains(rest_[end])) return std::nullopt;
      skip(end);
      return field;
    }
  }

  std::string_view rest_;
  Dialect dialect_;
  std::string ends_;  ///< Of a field.
  size_t line_ = 1;
  std::optional<size_t> fault_;
};

struct CommonWidth {
  size_t cells = 0;
  double share = 0;  ///< Of the records.
};

/// Of the widths above 1.
CommonWidth common_width(const TextRecords& records) {
  std::map<size_t, size_t> counts;
  for (const TextRecord& record : records) ++counts[record.cells.size()];
  CommonWidth best;
  for (const auto& [cells, count] : counts) {
    const double share = static_cast<double>(count) / static_cast<double>(records.size());
    if (cells > 1 && share > best.share) best = {cells, share};
  }
  return best;
}

TextRecords scan_records(std::string_view contents, char separator) {
  RecordScanner scanner(contents, {separator});
  TextRecords records = scanner.scan();
  if (separator == '\t') {
    TextRecords literal = RecordScanner(contents, {separator, /*quotes=*/false}).scan();
    // Two stray marks would silently make one text of all the rows between them.
    const bool swallows_rows = literal.size() > records.size() && common_width(literal).share == 1;
    if (scanner.fault() || swallows_rows) return literal;
  }
  if (const std::optional<size_t> line = scanner.fault()) {
    throw input_error(
        R"(line {}: a quotation mark opens a field and does not close it; write "" for one inside)",
        *line);
  }
  return records;
}

/// Takes off the header, the titles above the data, and the header's repeats in joined files.
void find_header(TextTable& table, const TextOptions& options) {
  constexpr size_t kMostTitleRows = 10;
  TextRecords& records = table.records;
  const auto head = std::span(records).first(std::min(records.size(), kMostTitleRows));
  const auto from = [&](auto row) { return std::span(records).subspan(row - head.begin()); };
  auto first = std::ranges::find_if(head, [&](auto& row) { return is_header(row, options); });
  bool has_header = first != head.end() && !repeats_below(from(first));
  if (!has_header) {
    first = std::ranges::find_if(head, [](auto& row) { return filled_width(row) > 1; });
    if (first == head.end()) return;
    has_header = differs_like_a_header(from(first));
    if (has_header) {
      table.warnings.push_back(text("line {} is taken for a header", first->line));
    } else if (first != head.begin()) {
      table.warnings.push_back(text("what is above line {} is taken for a title", first->line));
    }
  }
  if (has_header) {
    for (const TextCell& cell : (first++)->cells) table.titles.emplace_back(trim(cell.value));
  }
  records.erase(records.begin(), records.begin() + (first - head.begin()));
  if (table.titles.size() < 2) return;
  std::erase_if(records, [&](const TextRecord& record) {
    return std::ranges::equal(record.cells, table.titles, {},
                              [](const TextCell& cell) { return trim(cell.value); });
  });
}

void make_rectangular(TextTable& table, char separator) {
  const size_t width = table.titles.empty() ? std::max<size_t>(common_width(table.records).cells, 1)
                                            : table.titles.size();
  for (TextRecord& record : table.records) {
    if (filled_width(record) > width) {
      throw input_error("line {}: has {} fields, not {}; put quotes around text that holds {}",
                        record.line, filled_width(record), width,
                        separator == '\t' ? "a tab" : text("'{}'", separator));
    }
    record.cells.resize(width);
  }
}

}  // namespace

std::optional<TextTable> read_delimited(std::string_view contents, std::string_view separators,
                                        const TextOptions& options) {
  std::optional<char> best;
  double best_share = 0.5;
  for (const char separator : separators) {
    const TextRecords head = RecordScanner(contents, {separator}).scan(kHeadRecords);
    const bool is_titled = !head.empty() && is_header(head.front(), options);
    if (is_titled && head.front().cells.size() == 1) return std::nullopt;
    const double share = is_titled ? 2 : common_width(head).share;
    if (share <= best_share) continue;
    best = separator;
    best_share = share;
  }
  if (!best) return std::nullopt;
  TextTable table{.records = scan_records(contents, *best)};
  // Excel's way to name the separator.
  if (contents.starts_with(text("sep={}\n", *best))) table.records.erase(table.records.begin());
  find_header(table, options);
  make_rectangular(table, *best);
  return table;
}

TextTable read_one_column(std::string_view contents, const TextOptions& options) {
  TextTable table{.records = scan_records(contents, '\t')};
  if (!table.records.empty() && is_header(table.records.front(), options))
    find_header(table, options);
  make_rectangular(table, '\t');
  return table;
}

}  // namespace onnxtune::data
