#pragma once

#include "tune/prepare.h"

namespace onnxtune::tuning {

/// Gives the model those fusions that leave its results on the deployed engine as they are, in a
/// padded batch too. Plans with dynamic ranges lose those that make them slower.
void choose_fusions(formats::Prepared& model, const pipeline::FloatModel& source,
                    const Preparation& request, const engine::Engine& deployed,
                    exec::Executor& executor, exec::Warnings& warnings);

}  // namespace onnxtune::tuning
