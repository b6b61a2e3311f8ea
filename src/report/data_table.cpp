#include "report/data_table.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"

namespace onnxtune::reporting {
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

/// Such text may break anywhere, so that its table fits; but not into a tall row.
bool is_long(const Cell& cell) {
  return cell.value.is_string() && cell.value.get<std::string>().size() > 16;
}

}  // namespace

Cell text_cell(const std::string& words) { return {words, words}; }
Cell note_cell(const std::string& words) { return words.empty() ? Cell() : text_cell(words); }

Cell number_cell(std::optional<double> value, const ShowNumber& show) {
  return value && std::isfinite(*value) ? Cell{*value, show(*value)} : Cell();
}

Cell count_cell(std::optional<size_t> count) {
  return count ? Cell{*count, std::to_string(*count)} : Cell();
}

Cell yes_no_cell(std::optional<bool> value) {
  return value ? text_cell(*value ? "yes" : "no") : Cell();
}

Entries interval_entries(const std::string& key, const std::string& title,
                         const std::optional<results::Interval>& interval, const ShowNumber& show) {
  return {{key, title, number_cell(member_of(interval, &results::Interval::estimate), show)},
          {key + "_low", "", number_cell(member_of(interval, &results::Interval::low))},
          {key + "_high", "", number_cell(member_of(interval, &results::Interval::high))}};
}

Entries sample_entries(const results::ChangedSample& sample, const std::string& reference_key) {
  const auto class_cell = [](std::optional<int64_t> index) {
    return index ? Cell{*index} : Cell();
  };
  return {{"name", "", text_cell(sample.name)},
          {reference_key, "", class_cell(sample.reference_class)},
          {"class", "", class_cell(sample.top_class)},
          {"label", "", class_cell(sample.label)},
          {"kl_divergence", "", number_cell(sample.kl_divergence)},
          {"sqnr_db", "", number_cell(sample.sqnr_db)}};
}

std::string to_csv(const DataTable& table) {
  std::vector<std::string> fields;
  for (const DataTable::Heading& heading : table.headings) {
    // A key can come from a file, as the name of a metric that this release lacks.
    const bool plain = std::ranges::all_of(
        heading.key, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
    fields.push_back(plain ? heading.key : csv_field(heading.key));
  }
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
  return scrolling_table("table.sortable", head, body);
}

}  // namespace onnxtune::reporting
