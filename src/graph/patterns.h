#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace onnxtune {

/// The scoped paths of the nodes that a name or a glob stands for.
std::set<std::string> nodes_matching(const Graph& graph, const std::string& pattern);

}  // namespace onnxtune
