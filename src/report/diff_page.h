#pragma once

#include "onnxtune/results.h"
#include "report/page_parts.h"

namespace onnxtune {

/// The page of a diff, and its charts as SVG and tables as CSV.
Files draw_diff(const DiffResult& diff);

}  // namespace onnxtune
