#pragma once

#include "graph/graph.h"
#include "target/target.h"

namespace onnxtune::target {

/// Lowering writes a Sum of one input wherever ONNX Runtime's CPU provider must not merge nodes.
/// For any other target, this removes them. Only where the runtime would spoil the model under any
/// provider does it write a LeakyRelu of slope 1, which changes no value and which devices take.
graph::Model for_target(graph::Model lowered, const Target& target);

/// Whether neither can stand before a layer that stays in float, so that the runtime may round it.
bool exposes_float_layers(const Target& target);

/// Whether the node is one of those two.
bool is_barrier(const graph::Node& node);

}  // namespace onnxtune::target
