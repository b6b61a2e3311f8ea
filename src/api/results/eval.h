#pragma once

#include "diff/diff_model.h"
#include "onnxtune/onnxtune.h"
#include "tasks/scorer.h"

namespace onnxtune::api {

/// The task's own metrics. Throws InputError if the labels give none.
results::EvaluatedModel evaluated_model(const diffing::DiffModel& model,
                                        const diffing::DiffEngine& engine, const tasks::Task& task,
                                        const tasks::Scores& scores, double confidence,
                                        bool has_others = false);

void add_drops(results::EvaluatedModel& result, const tasks::Fidelity& fidelity);
/// Of a model that generates.
void add_divergence(results::EvaluatedModel& result, const tasks::Fidelity& fidelity);

}  // namespace onnxtune::api
