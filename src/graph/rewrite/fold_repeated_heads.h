#pragma once

#include "graph/graph.h"

namespace onnxtune::graph {

/// Writes the repetition of attention heads as one Gather.
void fold_repeated_heads(Model& model);

}  // namespace onnxtune::graph
