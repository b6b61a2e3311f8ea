#pragma once

#include "graph/rewrite/passes.h"

namespace onnxtune::graph {

/// Names of fusions, in the order in which they are applied.
using Fusions = std::vector<std::string>;

Fusions all_fusions();

struct Fused {
  Model model;
  Fusions applied;
};

/// Puts ONNX Runtime's own operators in place of the parts of a normalised transformer. Weights,
/// and the nodes that read them, stay as they are. If none of `wanted` applies, so does the rest.
///
/// A rule takes a pattern to mean what exporters mean by it, so its result must be checked.
Fused fuse(const Model& model, const Fusions& wanted, const Evaluate& evaluate);

}  // namespace onnxtune::graph
