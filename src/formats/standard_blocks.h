#pragma once

#include "graph/graph.h"

namespace onnxtune::formats {

/// Writes each MatMulNBits as a blocked DequantizeLinear and a MatMul, at opset 21, which ONNX
/// Runtime fuses back as it loads. That is only done where it makes the whole model standard ONNX,
/// and the runtime fuses all of them: 4 bits, integer arithmetic, and a weight of their own.
graph::Model with_standard_blocks(graph::Model model);

bool has_only_standard_operators(const graph::Model& model);

}  // namespace onnxtune::formats
