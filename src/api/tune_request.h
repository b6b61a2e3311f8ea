#pragma once

#include "api/source_model.h"
#include "tune/tune.h"

// From what the user asked of `tune` to what the search is to do. These throw InputError.

namespace onnxtune::api {

/// What can be checked without the model.
void check_tune_options(const TuneOptions& options);

/// The samples that models are scored on.
data::Samples scored_samples(const data::Splits& splits, const TuneOptions& options);

/// With the user's budget, once it is known to apply to this task; or the default.
tuning::Goal goal_for(const TuneOptions& options, const SourceModel& source,
                      const tasks::Task& task);

/// By default, that of the engine's device if it has one, and else none, which is x86.
std::string target_name(const TargetOptions& target, const CommonOptions& common);
target::Target target_for(const TargetOptions& target, const CommonOptions& common);

/// The part that `tune` and `quantize` have in common. `keep` must outlive it.
tuning::Preparation preparation_for(const target::Target& target, const TargetOptions& options,
                                    const KeepFloat& keep, Calibration method,
                                    exec::Warnings& warnings);

}  // namespace onnxtune::api
