#pragma once

#include <string>

#include "report/page_parts.h"
#include "report/run_view.h"

namespace onnxtune::reporting {

// Each gives the page, and its charts as SVG and tables as CSV.
Files draw_run(const RunView& run);
Files draw_diff(const DiffResult& diff);
Files draw_compat(const CompatResult& result);

/// A row for each mutant on each engine.
std::string manifest_csv(const MutateResult& result);

/// Whether draw_run() could give a file of this name in the figures' folder.
bool is_figure_name(const std::string& name);

}  // namespace onnxtune::reporting
