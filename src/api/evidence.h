#pragma once

#include "api/source_model.h"
#include "eval/evaluator.h"
#include "exec/context.h"

namespace onnxtune::api {

/// The samples that `quantize` judges by, and the float model's results on them. With too few to
/// set any aside, the calibration samples serve for everything.
struct Evidence {
  data::Dataset data;
  data::Samples for_fallbacks;
  data::Samples for_result;
  eval::Evaluator evaluator;

  Evidence(const DataOptions& options, const TaskOptions& task, const SourceModel& source,
           const pipeline::Engines& engines, const engine::Session& float_session,
           exec::Context& context, exec::Warnings& warnings, const Budget& budget = {});

  data::Samples scored() const;
};

/// For when the user gave no samples. Made-up ones say little of accuracy, but they show a model
/// that is ruined. Null if the float model does not run on them, or not twice alike.
std::unique_ptr<Evidence> made_up_evidence(const TaskOptions& task, const SourceModel& source,
                                           const pipeline::Engines& engines,
                                           const engine::Session& float_session,
                                           exec::Context& context);

}  // namespace onnxtune::api
