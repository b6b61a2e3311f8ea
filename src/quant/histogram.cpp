#include "quant/histogram.h"

#include <bit>
#include <numeric>

#include "quant/kernels.h"

namespace onnxtune {
namespace {

/// Leaves 4 bits of mantissa: bins 3% to 6% wide.
constexpr unsigned kDroppedBits = 19;
constexpr size_t kBins = size_t{1} << (32 - kDroppedBits);
constexpr size_t kMaxCounted = 16384;

struct Bin {
  double value;
  double count;
};

double squared_error(std::span<const Bin> bins, const Affine& grid) {
  const double low = grid.dequantize(0);
  const double high = grid.dequantize(255);
  const double rounding = double{grid.scale} * grid.scale / 12;
  double total = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp(value, low, high);
    // Values near zero round to it, so a Relu's many zeros cost nothing.
    total += count * (clipped * clipped + std::min(rounding, value * value));
  }
  return total;
}

}  // namespace

Histogram::Histogram() : counts_(kBins) {}

void Histogram::add(std::span<const float> values) {
  const auto [low, high] = finite_range(values);
  low_ = std::min(low_, low);
  high_ = std::max(high_, high);

  // A stride that divides the size would keep to the same few columns or channels.
  size_t stride = values.size() / kMaxCounted + 1;
  while (stride > 1 && std::gcd(stride, values.size()) != 1) ++stride;
  for (size_t i = 0; i < values.size(); i += stride) {
    counts_[std::bit_cast<uint32_t>(values[i]) >> kDroppedBits] += stride;
  }
}

Affine Histogram::best_grid() const {
  std::vector<Bin> bins{{low_, 1}, {high_, 1}};  // The sample may have missed the extremes.
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    const auto centre = std::bit_cast<float>(bin << kDroppedBits | 1U << (kDroppedBits - 1));
    if (counts_[bin] == 0 || !std::isfinite(centre)) continue;
    bins.push_back({std::clamp(centre, low_, high_), static_cast<double>(counts_[bin])});
  }

  float low = low_;
  float high = high_;
  double least = squared_error(bins, Affine::covering(low, high));
  const auto try_range = [&](float new_low, float new_high) {
    const double error = squared_error(bins, Affine::covering(new_low, new_high));
    if (error >= least) return;
    least = error;
    low = new_low;
    high = new_high;
  };
  for (int round = 0; round < 2; ++round) {
    for (int step = 0; step < 100; ++step) {
      const float share = std::pow(0.97F, static_cast<float>(step));
      try_range(low, high_ * share);
      try_range(low_ * share, high);
    }
  }
  return Affine::covering(low, high);
}

}  // namespace onnxtune
