#pragma once

#include "engine/engine.h"

namespace onnxtune {

/// Stock ONNX Runtime, with slower int8 kernels where the usual ones could saturate.
std::shared_ptr<const Engine> stock_engine_with_exact_sums();

}  // namespace onnxtune
