#pragma once

#include "engine/engine.h"

namespace onnxtune {

/// Stock ONNX Runtime, which runs a copy of each model whose int8 weights are uint8 with a zero
/// point 128 higher. The sums are the same, but their kernels cannot saturate on any CPU.
std::shared_ptr<const Engine> stock_engine_with_exact_sums();

}  // namespace onnxtune
