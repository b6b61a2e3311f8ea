#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "data/text/text_table.h"

namespace onnxtune::data {
namespace {

/// Each record gets a cell for every key of the file.
constexpr size_t kMostKeys = 1000;

/// Empty for null, and for what is nested deeper, such as the answers of SQuAD.
std::string scalar_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  return value.is_number() ? value.dump() : "";
}

TextCell cell_from(const Json& value) {
  if (!value.is_array()) return {scalar_text(value)};
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(scalar_text(item));
  return {.items = std::move(items)};
}

void add_json_record(TextTable& table, size_t line, const Json& entry) {
  TextRecord& record = table.records.emplace_back(line);
  if (!entry.is_object() && !entry.is_string()) {
    throw input_error(
        R"({}: is neither a text nor a record, as in {{"text": "Good.", "label": 1}})",
        table.place(record));
  }
  const Json fields = entry.is_string() ? Json{{"text", entry}} : entry;
  for (const auto& [key, value] : fields.items()) {
    const auto column =
        static_cast<size_t>(std::ranges::find(table.titles, key) - table.titles.begin());
    if (column == table.titles.size()) table.titles.push_back(key);
    if (column == kMostKeys)
      throw input_error("{}: the records have over {} keys", table.place(record), kMostKeys);
    record.cells.resize(table.titles.size());
    record.cells[column] = cell_from(value);
  }
}

/// pandas' default, or a dict of lists. It would pass for one text that is cut into words.
bool holds_whole_columns(const Json& entry) {
  return entry.is_object() && !entry.contains("tokens") && !entry.contains("words") &&
         std::ranges::all_of(entry, [](const Json& value) { return value.is_structured(); });
}

void add_json_lines(TextTable& table, std::string_view contents) {
  for (const JsonLine& record : split_json_lines(contents)) {
    const Json entry =
        about(text("line {}", record.line), [&] { return parse_json(std::string(record.json)); });
    if (trim(record.json).size() == trim(contents).size() && holds_whole_columns(entry)) {
      throw input_error(
          R"(holds whole columns; save a record for each text, as orient="records" does)");
    }
    add_json_record(table, record.line, entry);
  }
}

}  // namespace

std::string_view first_json_record(std::string_view rest) {
  const size_t brace = rest.starts_with("{\n") ? rest.find("\n}") : std::string_view::npos;
  return rest.substr(0, rest.find('\n', brace == std::string_view::npos ? 0 : brace + 1));
}

std::vector<JsonLine> split_json_lines(std::string_view contents) {
  std::vector<JsonLine> records;
  for (size_t line = 1; !contents.empty();) {
    const std::string_view record = first_json_record(contents);
    if (!trim(record).empty()) records.push_back({line, record});
    line += std::ranges::count(record, '\n') + 1;
    contents.remove_prefix(std::min(record.size() + 1, contents.size()));
  }
  return records;
}

TextTable read_json_records(std::string_view contents) {
  TextTable table;
  if (trim(contents).starts_with('[')) {
    size_t number = 0;
    table.unit = "entry";
    for (const Json& entry : parse_json(std::string(contents)))
      add_json_record(table, ++number, entry);
  } else {
    add_json_lines(table, contents);
  }
  for (TextRecord& record : table.records) record.cells.resize(table.titles.size());
  return table;
}

}  // namespace onnxtune::data
