#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "quant/affine.h"

namespace onnxtune {

/// Bins by a float's sign, exponent and first mantissa bits. That needs no range in advance, so
/// one pass is enough; and whole-number counts are the same in any order.
class Histogram {
 public:
  Histogram();

  /// Takes the extremes from all finite values, and counts an even sample of them.
  void add(std::span<const float> values);

  /// The grid with the least squared error, from clipping and rounding together.
  Affine best_grid() const;
  bool all_zero() const { return low_ == 0 && high_ == 0; }

 private:
  std::vector<uint64_t> counts_;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace onnxtune
