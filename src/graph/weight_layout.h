#pragma once

#include <optional>

#include "graph/graph.h"

namespace onnxtune::graph {

/// A layer's weight seen as a matrix: one row per output channel, one column per number that the
/// channel multiplies. The channels of a group read the same inputs.
struct WeightLayout {
  size_t groups = 1;
  size_t rows = 1;     ///< Channels in each group.
  size_t columns = 1;  ///< Input channels in each group, times `taps`.
  size_t taps = 1;     ///< Elements of a convolution's kernel.
  /// Stored input channel first ([in, out, ...]) and not output channel first.
  bool transposed = false;
  /// The axis of the stored tensor along which scales can vary. Channel c takes scale
  /// c % shape[axis]; without an axis, there is one scale.
  std::optional<size_t> scale_axis;

  size_t channels() const { return groups * rows; }

  /// Where an element is in the stored tensor.
  size_t index(size_t channel, size_t column) const {
    if (!transposed) return channel * columns + column;
    const size_t input = channel / rows * (columns / taps) + column / taps;
    return (input * rows + channel % rows) * taps + column % taps;
  }
};

/// Whether it is one of ONNX Runtime's own operators that begin with a convolution or a product.
bool is_fused_layer(const Node& node);

/// Nothing unless `node` is a Conv, ConvTranspose, Gemm, MatMul or fused layer whose second input
/// can have this shape.
std::optional<WeightLayout> weight_layout(const Node& node, const Shape& shape);

}  // namespace onnxtune::graph
