#include "report/data_table.h"

#include <algorithm>

#include "base/text.h"

namespace onnxtune {
namespace {

std::string csv_field(const Json& value) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  const auto& words = value.get_ref<const std::string&>();
  const size_t first = words.find_first_not_of(" \t\r\n");
  const bool formula =
      first != std::string::npos && std::string_view("=+-@").contains(words[first]);
  std::string field = formula ? "\"'" : "\"";
  for (const char c : words) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

/// A narrow screen would squeeze such text into a tall row.
bool is_long(const Cell& cell) {
  return cell.value.is_string() && cell.value.get<std::string>().size() > 32;
}

}  // namespace

Cell text_cell(const Json& words) {
  return words.is_null() ? Cell() : Cell{words, words.get<std::string>()};
}

Cell number_cell(const Json& value, const std::function<std::string(double)>& show) {
  return value.is_null() ? Cell() : Cell{value, show(value.get<double>())};
}

std::string to_csv(const DataTable& table) {
  std::vector<std::string> fields;
  for (const DataTable::Heading& heading : table.headings) fields.push_back(heading.key);
  std::string csv = join(fields, ",") + "\r\n";
  for (const std::vector<Cell>& row : table.rows) {
    fields.clear();
    for (const Cell& cell : row) fields.push_back(csv_field(cell.value));
    csv += join(fields, ",") + "\r\n";
  }
  return csv;
}

Markup to_html(const DataTable& table) {
  Markup head;
  std::vector<Markup> rows(table.rows.size());
  for (size_t column = 0; column < table.headings.size(); ++column) {
    const auto any = [&](bool (Json::*test)() const) {
      return std::ranges::any_of(table.rows,
                                 [&](const auto& row) { return (row.at(column).value.*test)(); });
    };
    const bool numeric = any(&Json::is_number);
    if (table.headings[column].title.empty() || !(numeric || any(&Json::is_string))) continue;
    head += element(numeric ? "th.number" : "th", element("button", table.headings[column].title));
    for (size_t row = 0; row < rows.size(); ++row) {
      const Cell& cell = table.rows[row][column];
      rows[row] +=
          cell.value.is_number()
              ? tag("td", {{"class", "number"}, {"data-value", cell.value.dump()}}, cell.shown)
              : element(is_long(cell) ? "td.long" : "td", cell.shown);
    }
  }
  Markup body;
  for (const Markup& row : rows) body += element("tr", row);
  return element("div.scroll", element("table.sortable", element("thead", element("tr", head)) +
                                                             element("tbody", body)));
}

}  // namespace onnxtune
