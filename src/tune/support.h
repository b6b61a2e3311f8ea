#pragma once

#include "tune/workbench.h"

namespace onnxtune {

/// Warns if the engine's float model does not give the analyser's results, which are the reference.
void compare_float_models(const Workbench& bench);

/// Tries each format on the engine. One that it cannot load, or computes far worse than the
/// analyser does, is forbidden in `network`, which is the bench's, with a warning. Throws
/// EngineError if that leaves none.
void drop_unsupported_formats(Network& network, const Workbench& bench);

}  // namespace onnxtune
