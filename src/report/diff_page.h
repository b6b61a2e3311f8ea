#pragma once

#include "report/page_parts.h"

namespace onnxtune {

/// The page of a diff's JSON, and its charts as SVG and tables as CSV.
Files draw_diff(const Json& record);

}  // namespace onnxtune
