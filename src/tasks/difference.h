#pragma once

#include "base/tensor.h"
#include "stats/power.h"

namespace onnxtune::tasks {

/// Totals of |actual - reference| over the elements of tensors.
struct Difference {
  double count = 0;
  double sum = 0;
  double largest = 0;
  /// Entries that are equal and as low as an attention mask are no signal: they would drown the
  /// rest.
  stats::Power power;
  /// How often the two could not be subtracted: a NaN or an infinity on one side, or another shape.
  double breaks = 0;

  Difference& operator+=(const Difference& other);
  double mean() const { return count == 0 ? 0 : sum / count; }
  double deviation() const;
  /// Noise over signal; as Power caps it, if anything broke.
  double ratio() const;
};

/// Of two tensors of any numeric types.
Difference difference_of(const Tensor& reference, const Tensor& actual);

}  // namespace onnxtune::tasks
