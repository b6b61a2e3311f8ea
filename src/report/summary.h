#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"

// Terminal text, drawn from a command's JSON alone.

namespace onnxtune {

/// `folder` is where the run's files are.
std::string run_summary(const Json& run, const fs::path& folder);
std::string quantize_summary(const Json& record);
std::string inspect_summary(const Json& record);

}  // namespace onnxtune
