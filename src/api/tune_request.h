#pragma once

#include "api/source_model.h"
#include "tune/tune.h"

// From what the user asked of `tune` to what the search is to do. These throw InputError.

namespace onnxtune {

/// What can be checked without the model.
void check_tune_options(const TuneOptions& options);

/// The samples that models are scored on.
Samples scored_samples(const Splits& splits, const TuneOptions& options);

/// With the user's budget, once it is known to apply to this task; or the default.
Goal goal_for(const TuneOptions& options, const SourceModel& source, const Task& task);

/// The part that `tune` and `quantize` have in common. `keep` must outlive it.
Preparation preparation_for(const Target& target, const TargetOptions& options,
                            const KeepFloat& keep, Calibration method, Warnings& warnings);

}  // namespace onnxtune
