#include <algorithm>
#include <ranges>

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

}  // namespace

TextTable read_json_records(std::string_view contents) {
  TextTable table;
  size_t number = 0;
  if (trim(contents).starts_with('[')) {
    table.unit = "entry";
    for (const Json& entry : parse_json(std::string(contents)))
      add_json_record(table, ++number, entry);
  } else {
    for (const auto part : std::views::split(contents, '\n')) {
      const std::string line(trim(std::string_view(part)));
      ++number;
      if (line.empty()) continue;
      add_json_record(table, number,
                      about(text("line {}", number), [&] { return parse_json(line); }));
    }
  }
  for (TextRecord& record : table.records) record.cells.resize(table.titles.size());
  return table;
}

}  // namespace onnxtune::data
