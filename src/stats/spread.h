#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace onnxtune::stats {

struct Spread {
  size_t count = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;  ///< Of the values themselves, with no correction for being a sample.
  double median = 0;
};

/// Of at least one value.
Spread spread_of(std::vector<double> values);

/// Cohen's d: how far the second mean lies above the first, in pooled deviations. Nothing if a
/// group is empty, or neither varies.
std::optional<double> effect_size(const std::vector<double>& first,
                                  const std::vector<double>& second);

/// Without the lowest and the highest quarter, each rounded down.
std::vector<double> middle_half(std::vector<double> values);

}  // namespace onnxtune::stats
