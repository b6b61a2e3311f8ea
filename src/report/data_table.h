#pragma once

#include "base/json.h"
#include "report/markup.h"

namespace onnxtune {

/// A value for CSV and for sorting, and how a page shows it.
struct Cell {
  Json value;
  Markup shown;
};

Cell text_cell(const Json& words);
/// Empty if `value` is null.
Cell number_cell(const Json& value, const std::function<std::string(double)>& show);

struct DataTable {
  struct Heading {
    std::string key;    ///< For CSV.
    std::string title;  ///< For a page; empty to leave the column out of it.
  };
  std::vector<Heading> headings;
  std::vector<std::vector<Cell>> rows;
};

/// RFC 4180. Text that a spreadsheet would run as a formula gets an apostrophe in front.
std::string to_csv(const DataTable& table);

/// Its columns sort when their headings are pressed.
Markup to_html(const DataTable& table);

}  // namespace onnxtune
