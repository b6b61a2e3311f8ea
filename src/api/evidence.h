#pragma once

#include "api/source_model.h"
#include "eval/evaluator.h"
#include "exec/context.h"

namespace onnxtune {

/// The samples that `quantize` judges by, and the float model's results on them. With too few to
/// set any aside, the calibration samples serve for everything.
struct Evidence {
  Dataset data;
  Samples for_fallbacks;
  Samples for_result;
  Evaluator evaluator;

  Evidence(const DataOptions& options, const SourceModel& source, const Engines& engines,
           const Session& float_session, Context& context, Warnings& warnings);

  Samples scored() const;
};

/// For when the user gave no samples. Made-up ones say little of accuracy, but they show a model
/// that is ruined. Null if the float model does not run on them, or not twice alike.
std::unique_ptr<Evidence> made_up_evidence(const SourceModel& source, const Engines& engines,
                                           const Session& float_session, Context& context);

}  // namespace onnxtune
