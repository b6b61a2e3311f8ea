#pragma once

#include <span>

#include "base/value_info.h"

namespace onnxtune {

/// Large enough for the kernels and pools of most networks.
constexpr int64_t kMadeUpSize = 32;

/// Made-up values for a model's inputs: floats from -1 to 1, bytes of any value, and other integers
/// 0 or 1, which most indices allow. Each symbolic dimension is `unknown_size`, but a first one
/// is 1. Throws InputError for an input that is not a numeric tensor of known rank.
Tensors random_feed(std::span<const ValueInfo> inputs, uint64_t seed, int64_t unknown_size);

/// The same, but an image has patches of every size, as photographs do. A network averages white
/// noise away, and so gives much the same answer to all of it.
Tensors lifelike_feed(std::span<const ValueInfo> inputs, uint64_t seed);

}  // namespace onnxtune
