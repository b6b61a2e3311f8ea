#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "onnxtune/results.h"
#include "report/markup.h"
#include "report/number_text.h"

namespace onnxtune::reporting {

/// A value for CSV and for sorting, and how a page shows it.
struct Cell {
  Json value;
  Markup shown;
};

using ShowNumber = std::function<std::string(double)>;

// A cell without a value is blank.
Cell text_cell(const std::string& words);
Cell note_cell(const std::string& words);  ///< Takes empty text for no value.
Cell number_cell(std::optional<double> value, const ShowNumber& show = three_digits);
Cell count_cell(std::optional<size_t> count);
Cell yes_no_cell(std::optional<bool> value);

template <typename Enum>
Cell word_cell(Enum value) {
  return text_cell(std::string(to_string(value)));
}

struct DataTable {
  struct Heading {
    std::string key;    ///< For CSV.
    std::string title;  ///< For a page; empty to leave the column out of it.
  };
  std::vector<Heading> headings;
  std::vector<std::vector<Cell>> rows;
};

/// A cell, with the heading of its column.
struct HeadedCell {
  std::string key;
  std::string title;
  Cell cell;
};
using Entries = std::vector<HeadedCell>;

/// A row for each item, from `entries_of(item, index)`. An empty list gets its headings from a
/// default item.
template <typename Item, typename EntriesOf>
DataTable table_of(const std::vector<Item>& items, const EntriesOf& entries_of) {
  DataTable table;
  for (const HeadedCell& entry : entries_of(items.empty() ? Item() : items.front(), 0))
    table.headings.push_back({entry.key, entry.title});
  for (size_t i = 0; i < items.size(); ++i) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (HeadedCell& entry : entries_of(items[i], i)) row.push_back(std::move(entry.cell));
  }
  return table;
}

/// A default value past the end.
template <typename T>
T entry_at(const std::vector<T>& list, size_t index) {
  return index < list.size() ? list[index] : T();
}

/// A member of a struct that may be missing.
template <typename T, typename Member>
std::optional<Member> member_of(const std::optional<T>& whole, Member T::* member) {
  return whole ? std::optional((*whole).*member) : std::nullopt;
}

/// KEY, KEY_low and KEY_high. A page shows only the first.
Entries interval_entries(const std::string& key, const std::string& title,
                         const std::optional<results::Interval>& interval,
                         const ShowNumber& show = three_digits);

/// `reference_key` heads the class that the sample had before.
Entries sample_entries(const results::ChangedSample& sample, const std::string& reference_key);

/// RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string to_csv(const DataTable& table);

/// Its columns sort when their headings are pressed. One without a value is left out.
Markup to_html(const DataTable& table);

}  // namespace onnxtune::reporting
