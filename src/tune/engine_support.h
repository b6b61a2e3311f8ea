#pragma once

#include "eval/evaluator.h"
#include "formats/prepared.h"

namespace onnxtune {

/// Warns if the engine's float model does not give the analyser's results, which are the reference.
void compare_float_models(const Evaluator& evaluator, const Session& deployed_float,
                          Warnings& warnings);

/// Tries each format on the engine. One that it cannot load, or computes far worse than the
/// analyser does, is forbidden, with a warning. Throws
/// EngineError if that leaves none.
void drop_unsupported_formats(Prepared& model, const Evaluator& evaluator,
                              const Session& deployed_float, Warnings& warnings);

}  // namespace onnxtune
