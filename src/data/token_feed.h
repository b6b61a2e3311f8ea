#pragma once

#include <span>

#include "base/value_info.h"

namespace onnxtune::data {

/// As lifelike_feed() for inputs of fixed sizes; but those that have transformers' names get what a
/// tokenizer would give: ids below `vocabulary`, a mask that pads the last row of a batch, and the
/// positions that follow the cache.
Tensors token_feed(std::span<const ValueInfo> inputs, uint64_t seed, int64_t vocabulary);

}  // namespace onnxtune::data
