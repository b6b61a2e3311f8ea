#pragma once

#include <map>

#include "report/run_view.h"

namespace onnxtune {

constexpr const char* kPageFile = "report.html";
/// Holds the page's charts and tables as files of their own.
constexpr const char* kFiguresFolder = "report";

/// Contents, by path inside a folder.
using Files = std::map<fs::path, std::string>;

/// The page, and its charts as SVG and tables as CSV.
Files draw_run(const RunView& run);

/// Whether draw_run() could give a file of this name in the figures' folder.
bool is_figure_name(const std::string& name);

}  // namespace onnxtune
