#pragma once

#include "quant/network.h"

// Nodes of the main graph where a small rounding error becomes a large one. Each gives a flag by
// node.

namespace onnxtune::quant {

/// Those whose results become indices, shapes or scales before any layer sees them.
std::vector<bool> index_nodes(const Network& network);

/// Logarithms, roots and divisions, and what their operands come from: a tiny value there, such as
/// an epsilon or a small variance, must not become zero. Also the arithmetic that standardises an
/// input, whose raw values may be of any size.
std::vector<bool> small_value_nodes(const Network& network);

/// Fewer, for a device that is to get all it can: the logarithms, roots and divisions, and their
/// operands back to the square or the exponential that makes small values.
std::vector<bool> steep_nodes(const Network& network);

/// Those from a huge constant, such as an attention mask's, to the node that squashes it. One range
/// cannot hold both it and the values that matter.
std::vector<bool> mask_nodes(const Network& network);

}  // namespace onnxtune::quant
