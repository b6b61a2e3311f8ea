#pragma once

#include "onnxtune/results.h"
#include "report/page_parts.h"

namespace onnxtune {

/// The page, and its table as CSV.
Files draw_compat(const CompatResult& result);

}  // namespace onnxtune
