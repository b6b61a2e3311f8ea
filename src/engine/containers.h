#pragma once

#include <span>

#include "base/tensor.h"

// An output that is a sequence reaches the rest of the program as one tensor. docs/models.md has
// the layouts, which adapters/tensors.py follows too.

namespace onnxtune::engine {

/// Floats give [elements, rows, values]: `rows` is the first axis if all elements share it, as they
/// do a batch, and otherwise 1. Shorter elements are padded with zeros. Other types are joined end
/// to end, since padding would count as ids that agree. Undefined unless all have one plain type.
Tensor packed_sequence(std::span<const Tensor> elements);

/// From each map's values, in the order of its keys. Floats give [maps, values].
Tensor packed_maps(std::span<const Tensor> values);

}  // namespace onnxtune::engine
