#include "stats/spread.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace onnxtune::stats {

Spread spread_of(std::vector<double> values) {
  ensure(!values.empty(), "a value to describe");
  std::ranges::sort(values);
  const size_t count = values.size();
  const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(count);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {.count = count,
          .min = values.front(),
          .max = values.back(),
          .mean = mean,
          .deviation = std::sqrt(squares / static_cast<double>(count)),
          .median = (values[(count - 1) / 2] + values[count / 2]) / 2};
}

std::optional<double> effect_size(const std::vector<double>& first,
                                  const std::vector<double>& second) {
  if (first.empty() || second.empty()) return std::nullopt;
  const Spread a = spread_of(first);
  const Spread b = spread_of(second);
  const double squares = a.deviation * a.deviation * static_cast<double>(a.count) +
                         b.deviation * b.deviation * static_cast<double>(b.count);
  if (a.min == a.max && b.min == b.max) return std::nullopt;
  return (b.mean - a.mean) / std::sqrt(squares / static_cast<double>(a.count + b.count - 2));
}

std::vector<double> middle_half(std::vector<double> values) {
  std::ranges::sort(values);
  const ptrdiff_t quarter = std::ssize(values) / 4;
  return {values.begin() + quarter, values.end() - quarter};
}

}  // namespace onnxtune::stats
