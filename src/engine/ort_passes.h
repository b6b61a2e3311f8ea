#pragma once

#include "engine/ort_engine.h"

namespace onnxtune {

/// Throws InputError if the settings disable a pass that ONNX Runtime does not have, which the
/// runtime itself would ignore.
void check_disabled_passes(const OrtSettings& settings);

}  // namespace onnxtune
