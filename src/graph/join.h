#pragma once

#include "graph/wiring.h"

// Making one graph of several.

namespace onnxtune::graph {

/// Puts `prefix` before the name of every node and value of the main graph, but for the values that
/// `fixed` gives a name.
void rename_values(Graph& graph, const std::string& prefix, const Renames& fixed);

/// The graph that runs when its input `condition` is false, without that input and its If.
/// The graph is unchanged if no If reads such an input.
Graph else_branch_of(Graph graph, const std::string& condition);

/// Adds the nodes and constants of `second`, and those of its inputs that `first` has no value for.
/// The outputs become those of `second`. Throws InputError if their opsets differ.
Model joined(Model first, const Model& second);

}  // namespace onnxtune::graph
