#include "report/page_parts.h"

#include "base/text.h"
#include "report/style.h"

namespace onnxtune::reporting {

Markup Figures::charts(const std::vector<Chart>& list) {
  Markup drawn;
  for (const Chart& chart : list) {
    files_[fs::path(kFiguresFolder) / (chart.file + ".svg")] = to_svg_file(chart);
    drawn += to_svg(chart);
  }
  return element("div.charts", drawn);
}

DataTable Figures::keep(const std::string& name, DataTable table) {
  files_[fs::path(kFiguresFolder) / (name + ".csv")] = to_csv(table);
  return table;
}

Files Figures::finish(const std::string& title, const Markup& body) {
  files_[kPageFile] = html_page(title + " - onnxtune", body);
  return std::move(files_);
}

Markup warnings_html(const Result& result) {
  if (result.warnings.empty()) return {};
  return tag("details", {{"open", ""}},
             element("summary", counted(result.warnings.size(), "warning")) +
                 element("ul.note", elements("li", result.warnings)));
}

}  // namespace onnxtune::reporting
