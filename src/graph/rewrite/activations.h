#pragma once

#include "graph/rewrite/rewriter.h"

// Exporters write an activation function in many orders, so it is known by its values and not by
// its nodes.

namespace onnxtune::graph {

struct Activation {
  std::string name;  ///< "GELU", "SiLU", "Mish" or "hard swish".
  std::string source;
  bool is_tanh_form = false;  ///< Of GELU.
};

/// The value of which `node` gives that function, within `tolerance`; or else empty.
std::string argument_of(const Node& node, const Rewriter& graph, double (*function)(double),
                        double tolerance);

/// The function of several nodes that ends in this one.
std::optional<Activation> match_activation(const Node& node, const Rewriter& graph);

/// For each node that is part of such a function: its name, and that of its last node.
std::map<std::string, std::pair<std::string, std::string>> activation_members(Model model);

}  // namespace onnxtune::graph
