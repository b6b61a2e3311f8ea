#pragma once

#include "graph/graph.h"

namespace onnxtune::graph {

/// Where that makes the file over 2% and 4 kB smaller: gives the inner values names of a letter or
/// two, and takes the nodes' names away. Those of `kept`, by their scoped paths, stay.
Model with_short_names(Model model, const std::set<std::string>& kept);

}  // namespace onnxtune::graph
