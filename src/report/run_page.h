#pragma once

#include <string>

#include "report/json_views.h"
#include "report/page_parts.h"
#include "report/run_view.h"

namespace onnxtune {

/// The page, and its charts as SVG and tables as CSV.
Files draw_run(const RunView& run);

/// Whether draw_run() could give a file of this name in the figures' folder.
bool is_figure_name(const std::string& name);

}  // namespace onnxtune
