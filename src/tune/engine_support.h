#pragma once

#include "eval/evaluator.h"
#include "formats/prepared.h"

namespace onnxtune::tuning {

/// Warns if the engine's float model does not give the analyser's results, which are the reference.
void compare_float_models(const eval::Evaluator& evaluator, const engine::Session& deployed_float,
                          exec::Warnings& warnings);

/// Tries each format on the engine. One that it cannot load, or computes far worse than the
/// analyser does, is forbidden, with a warning. Throws
/// EngineError if that leaves none.
void drop_unsupported_formats(formats::Prepared& model, const eval::Evaluator& evaluator,
                              const engine::Session& deployed_float, exec::Warnings& warnings);

}  // namespace onnxtune::tuning
