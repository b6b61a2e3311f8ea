#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"
#include "report/json/stored_run.h"
#include "report/number_text.h"
#include "report/page_parts.h"

// The views, for callers that hold a result as JSON.

namespace onnxtune {

std::string run_summary(const Json& run, const fs::path& folder);
std::string diff_summary(const Json& record, const fs::path& folder);
std::string quantize_summary(const Json& record);
std::string inspect_summary(const Json& record);
std::string inference_summary(const Json& record, bool with_signature);
std::string budget_text(const Json& budget);
Files draw_diff(const Json& record);
Files draw_compat(const Json& record);

}  // namespace onnxtune
