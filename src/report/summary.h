#pragma once

#include <string>

#include "base/files.h"
#include "onnxtune/results.h"

// Each command's result as text for a terminal. `folder` is where its files are.

namespace onnxtune::reporting {

std::string run_summary(const TuneResult& run, const fs::path& folder);
std::string quantize_summary(const QuantizeResult& result);
std::string inspect_summary(const InspectResult& result);
std::string inference_summary(const RunResult& result, bool with_signature);
std::string compat_summary(const CompatResult& result, const fs::path& folder);
std::string diff_summary(const DiffResult& diff, const fs::path& folder);
std::string eval_summary(const EvalResult& result);
std::string convert_summary(const ConvertResult& result);
std::string mutate_summary(const MutateResult& result, const fs::path& folder);

/// What a reader of a run's picks should know, and how they were measured. A pick must have a
/// model.
std::string pick_notes(const TuneResult& run);

/// Empty unless the run was stopped early.
std::string stop_note(const TuneResult& run);

}  // namespace onnxtune::reporting
