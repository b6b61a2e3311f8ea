#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "stats/intervals.h"

namespace onnxtune::stats {

/// How often each sample counts.
using Weights = std::span<const uint32_t>;

/// A figure of a whole set of samples, on the set as it is and on seeded resamples of it.
class Bootstrap {
 public:
  Bootstrap(size_t samples, size_t resamples, const std::function<double(Weights)>& figure);

  double estimate() const { return estimate_; }
  double standard_error() const { return estimate_mean(resampled_).deviation; }
  /// Symmetric, and as wide as the widest of the normal, the basic and the percentile interval.
  /// They differ where the figure is skewed or biased, and none is then sure to be the right one.
  Interval interval(double confidence) const;

 private:
  size_t samples_;
  double estimate_;
  std::vector<double> resampled_;  ///< Sorted.
};

}  // namespace onnxtune::stats
