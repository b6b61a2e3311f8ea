#include "report/text_table.h"

#include <algorithm>

#include "base/text.h"

namespace onnxtune::reporting {
namespace {

/// In terminal cells. Formatting pads by display width, which counts wide characters twice.
size_t display_width(const std::string& cell) {
  const size_t room = 2 * cell.size() + 1;
  return room - (text("{:{}}", cell, room).size() - cell.size());
}

}  // namespace

std::string format_table(const std::vector<TextRow>& rows) {
  std::vector<size_t> widths;
  for (const TextRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), 1);
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(one_line(row[i])));
    }
  }
  std::string table;
  for (const TextRow& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += text("{}{:{}}", i == 0 ? "  " : "   ", one_line(row[i]), widths[i]);
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return table;
}

std::string lines_of(const std::vector<std::string>& sentences, std::string_view indent) {
  std::string lines;
  for (const std::string& sentence : sentences) lines += text("{}{}\n", indent, one_line(sentence));
  return lines;
}

}  // namespace onnxtune::reporting
