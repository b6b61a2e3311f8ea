#pragma once

#include <cmath>
#include <numbers>

namespace onnxtune::stats {

inline double gelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }

}  // namespace onnxtune::stats
