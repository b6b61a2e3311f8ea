#pragma once

#include "graph/rewrite/passes.h"

namespace onnxtune::graph {

/// Writes the repetition of attention heads as one Gather. It only looks at the main graph.
void fold_repeated_heads(Model& model, const Evaluate& evaluate);

}  // namespace onnxtune::graph
