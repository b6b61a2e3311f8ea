#pragma once

#include "graph/rewrite/rewriter.h"

namespace onnxtune::graph {

struct Norm {
  std::string input;
  std::string gain;
  std::string offset;  ///< May be empty.
  float epsilon = 0;
  bool is_centred = true;  ///< Or else it is an RMS norm.
};

/// The layer or RMS norm over the last axis that ends in `node`.
std::optional<Norm> match_norm(const Node& node, const Rewriter& graph);

}  // namespace onnxtune::graph
