#pragma once

#include "graph/rewrite/symbolic_shapes.h"

namespace onnxtune::graph {

using Broadcast = std::function<Size(const Size&, const Size&)>;

/// The elements that a standard operator computes from shapes; nothing if they are not known.
std::optional<Sizes> computed_elements(const Node& node, const SymbolicShapes& shapes,
                                       const Broadcast& broadcast);

/// The axes of a Reshape's result that are known.
std::map<size_t, Size> reshaped_axes(const Node& node, const SymbolicShapes& shapes);
/// The same for a Range.
std::map<size_t, Size> range_axes(const Node& node, const SymbolicShapes& shapes);

}  // namespace onnxtune::graph
