#pragma once

#include "exec/context.h"
#include "tune/explore.h"

// From what the user asked of `tune` to what the search is to do. These throw InputError.

namespace onnxtune {

/// What can be checked without the model.
void check_tune_options(const TuneOptions& options);

/// The samples that models are scored on.
Samples scored_samples(const Splits& splits, const TuneOptions& options);

/// With the user's budget, once it is known to apply to this model and data; or the default.
Goal settle_goal(const TuneOptions& options, const Evaluator& evaluator, size_t float_bytes,
                 Context& context);

/// Forbids the formats that this run has no use for.
void restrict_formats(Network& network, const TuneOptions& options, const Goal& goal);

}  // namespace onnxtune
