#pragma once

#include <span>
#include <vector>

#include "graph/weight_layout.h"
#include "quant/error_model.h"

namespace onnxtune {

/// The integers that a weight may be rounded to.
struct WeightGrid {
  int limit = 127;                  ///< Codes run from -limit to limit.
  size_t scales = 1;                ///< Channel c takes scale c % scales.
  std::vector<float> least_scales;  ///< One for each scale, or none.
};

struct RoundedWeight {
  /// In the weight's own shape. For 4 bits, in pairs, channel by channel. For 10 and 6 bits, all
  /// but the low 2 bits: an int8 each, or pairs in the weight's order.
  Tensor codes;
  std::vector<float> scales;  ///< None for half precision.
  size_t block = 0;           ///< For 4 bits: how many columns share a scale.
  double cost = 0;            ///< The squared error in the layer's output, by the error models.
  Tensor low_bits;            ///< For 10 and 6 bits only: in fours, in the weight's order.

  /// What the runtime computes with.
  float value(const WeightLayout& layout, size_t channel, size_t column) const;
};

/// Rounds column by column, and pushes each error onto the columns still to come (GPTQ). Scales
/// minimise squared error, and where it is cheap, several are tried for each channel.
/// `models` has one entry per group.
RoundedWeight round_to_int8(const Tensor& weight, const WeightLayout& layout,
                            std::span<const ErrorModel> models, const WeightGrid& grid);

/// The same to 10 or 6 bits, for a limit of 511 or 31. The weight's size must be a multiple of 4.
RoundedWeight round_to_planes(const Tensor& weight, const WeightLayout& layout,
                              std::span<const ErrorModel> models, const WeightGrid& grid);

/// The same to 4 bits, with a half-precision scale for each block of about 32 columns.
RoundedWeight round_to_int4(const Tensor& weight, const WeightLayout& layout,
                            std::span<const ErrorModel> models);

RoundedWeight round_to_half(const Tensor& weight, const WeightLayout& layout,
                            std::span<const ErrorModel> models);

}  // namespace onnxtune
