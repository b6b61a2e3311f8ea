#pragma once

#include <vector>

#include "base/random.h"
#include "graph/weight_layout.h"

namespace onnxtune {

/// The inputs that a layer multiplies by its weight, at some of its output positions.
struct Patches {
  /// One row per position, of `groups * columns` values in the order of the weight's layout.
  std::vector<float> values;
  size_t positions = 0;  ///< How many there are in all, chosen or not.
};

/// At most `limit` positions, spread evenly. None if the layer's kind of input is not understood.
Patches sample_patches(const Node& node, const Shape& weight_shape, const WeightLayout& layout,
                       const Tensor& input, size_t limit, Random& random);

}  // namespace onnxtune
