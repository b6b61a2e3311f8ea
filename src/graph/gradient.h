#pragma once

#include "graph/rewrite/symbolic_shapes.h"

namespace onnxtune::graph {

/// A model with its backward pass, for ONNX Runtime.
struct Gradients {
  /// After its own inputs, it takes a seed for each of the outputs that were asked for. No gradient
  /// is an output, so expose() what is needed.
  Model model;
  /// By value, the name of the gradient of the sum of seed x output. A value is missing if it
  /// reaches an output through an operator that has no rule here, or does not reach one.
  std::map<std::string, std::string> of;
};

/// For the values of a sorted model's main graph from `wanted` on. `shapes` are of that graph.
Gradients with_gradients(const Model& model, const SymbolicShapes& shapes,
                         std::span<const std::string> outputs, const std::set<std::string>& wanted);

}  // namespace onnxtune::graph
