#pragma once

#include "graph/graph.h"

// What fuse() leaves until the weights are integers, since each layer may take its own format.

namespace onnxtune::graph {

/// Folds a product with a vector into the norm or the integer layer that gives the other factor.
void fold_scales(Graph& top);

/// Integer products of one input, such as Q, K and V, become one product and a Split.
void join_products(Graph& top);
/// Whether a float graph has any that would.
bool has_products_to_join(const Graph& top);

}  // namespace onnxtune::graph
