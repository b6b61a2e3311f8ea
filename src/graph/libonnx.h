#pragma once

#include "graph/graph.h"

// Passes that libonnx provides. Each throws InputError with libonnx's reason when it fails.

namespace onnxtune {

/// Replaces calls to the model's own functions by their bodies.
Model inline_functions(const Model& model);

/// Rewrites the standard operators for another opset. Nodes must be sorted and named.
Model convert_opset(const Model& model, int64_t opset);

/// The specification's checker, with type and shape inference. It is stricter than runtimes are.
void check_conformance(const Model& model);

}  // namespace onnxtune
