#pragma once

#include <string>

#include "base/files.h"
#include "base/json.h"

// Terminal text, drawn from a command's JSON alone.

namespace onnxtune {

std::string budget_text(const Json& json);

/// What a reader of a run's picks should know, and how they were measured. It must have some.
std::string pick_notes(const Json& run);

/// Of a list of inputs or outputs.
std::string values_table(const Json& values);

/// Empty unless the run was stopped early.
std::string stop_note(const Json& run);

/// `folder` is where the run's files are.
std::string run_summary(const Json& run, const fs::path& folder);
std::string diff_summary(const Json& record, const fs::path& folder);
std::string quantize_summary(const Json& record);
std::string inspect_summary(const Json& record);
std::string inference_summary(const Json& record, bool with_signature);

}  // namespace onnxtune
