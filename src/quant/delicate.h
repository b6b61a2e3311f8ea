#pragma once

#include "quant/network.h"

// Nodes of the main graph where a small rounding error becomes a large one. Each gives a flag by
// node.

namespace onnxtune {

/// Those whose results become indices, shapes or scales before any layer sees them.
std::vector<bool> index_nodes(const Network& network);

/// Logarithms, roots and divisions, and what their operands come from: a tiny value there, such as
/// an epsilon or a small variance, must not become zero. Also the arithmetic that standardises an
/// input, whose raw values may be of any size.
std::vector<bool> small_value_nodes(const Network& network);

}  // namespace onnxtune
