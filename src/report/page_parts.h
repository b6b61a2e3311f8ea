#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "onnxtune/results.h"
#include "report/chart.h"
#include "report/data_table.h"

// What the pages of several commands have in common.

namespace onnxtune::reporting {

constexpr const char* kPageFile = "report.html";
/// Holds the page's charts and tables as files of their own.
constexpr const char* kFiguresFolder = "report";

/// Contents, by path inside a folder.
using Files = std::map<fs::path, std::string>;

/// Keeps each chart and table of a page as a file too.
class Figures {
 public:
  Markup charts(const std::vector<Chart>& list);
  DataTable keep(const std::string& name, DataTable table);
  /// Those files, and the page.
  Files finish(const std::string& title, const Markup& body);

 private:
  Files files_;
};

Markup warnings_html(const Result& result);

}  // namespace onnxtune::reporting
