#pragma once

#include "tune/tune.h"

namespace onnxtune::api {

/// Why the run has failed; empty if it has not. A failure also withdraws a `fastest` that is only
/// the float model.
std::string failure_of(tuning::Findings& findings, const TuneOptions& options,
                       const tuning::Goal& goal, const tasks::SampleCount& held_out, bool stopped);

}  // namespace onnxtune::api
