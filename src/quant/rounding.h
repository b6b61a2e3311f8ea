#pragma once

#include <span>
#include <vector>

#include "graph/weight_layout.h"
#include "quant/error_model.h"

namespace onnxtune::quant {

/// The greatest code of a signed weight. The least is its negative.
constexpr int weight_limit(int bits) { return (1 << static_cast<unsigned>(bits - 1)) - 1; }

/// The integers that a weight may be rounded to.
struct WeightRange {
  int limit = 127;                  ///< Codes run from -limit to limit.
  size_t scales = 1;                ///< Channel c takes scale c % scales.
  std::vector<float> least_scales;  ///< One for each scale, or none.
  /// The codes of input channels 2i and 2i + 1 sum to at most kPairLimit. Their number is even.
  bool paired = false;
  /// Whether channels of few weights try many scales, for the one that happens to round best.
  bool tries_scales = false;
};

struct RoundedWeight {
  Tensor codes;               ///< A format may repack them.
  std::vector<float> scales;  ///< None for half precision.
  double cost = 0;            ///< The squared error in the layer's output, by the error models.
};

/// Rounds column by column, and pushes each error onto the columns still to come (GPTQ). Scales
/// minimise squared error. `models` has one entry per group. The codes are int8, in the weight's
/// shape.
RoundedWeight round_per_channel(const Tensor& weight, const graph::WeightLayout& layout,
                                std::span<const ErrorModel> models, const WeightRange& range);

struct Blocks {
  int bits = 4;
  size_t width = 32;  ///< It divides the columns.
};

/// As round_per_channel(), but to all the signed codes of those bits, with a half-precision scale
/// for each block. The codes are int8, one channel after another.
RoundedWeight round_in_blocks(const Tensor& weight, const graph::WeightLayout& layout,
                              std::span<const ErrorModel> models, Blocks shape);

RoundedWeight round_to_half(const Tensor& weight, const graph::WeightLayout& layout,
                            std::span<const ErrorModel> models);

}  // namespace onnxtune::quant
