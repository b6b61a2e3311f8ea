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

  /// Adds one sample. The extremes come from all its finite values, the counts from an even part.
  void add(std::span<const float> values);

  /// The grid with the least squared error, from clipping and rounding together, on samples to
  /// come: those can go further than any so far, but never past `bounds`.
  Affine best_grid(const Bounds& bounds = {}) const;
  bool all_zero() const { return depths_.front() == 0 && peaks_.front() == 0; }

 private:
  std::vector<uint64_t> counts_;
  /// How far the furthest few samples went above and below zero, furthest first.
  std::vector<float> peaks_;
  std::vector<float> depths_;
};

}  // namespace onnxtune
