#pragma once

#include "graph/wiring.h"

namespace onnxtune {

/// Moves the nodes and constants of one branch of `node`, an If, into `graph`; the nodes go at the
/// end. Each node is renamed to its scoped path, and each value that `graph` has seen to a new
/// name.
void inline_branch(const Node& node, bool condition, Graph& graph, Namer& values);

}  // namespace onnxtune
