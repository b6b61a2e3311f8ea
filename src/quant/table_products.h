#pragma once

#include "graph/wiring.h"

// A language model's last layer often multiplies by the transpose of its embedding table. Written
// as one node that reads the table itself, it makes the two one layer, whose rows a block format
// can serve to both.

namespace onnxtune::quant {

Tensor transposed_matrix(const Tensor& matrix);
/// Rewrites such products, at any depth, whether they read a Transpose or a transposed copy.
void join_table_products(graph::Model& model);

bool is_table_product(const graph::Node& node);

/// Writes them in standard operators again.
void split_table_products(graph::Graph& top, graph::Namer& namer);

/// Whether one matrix is the other's transpose.
bool is_transposed(const Tensor& first, const Tensor& second);

}  // namespace onnxtune::quant
