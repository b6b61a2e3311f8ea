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
constexpr size_t kExtremes = 16;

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

void keep_furthest(std::vector<float>& extremes, float value) {
  extremes.insert(std::ranges::upper_bound(extremes, value, std::greater()), value);
  if (extremes.size() > kExtremes) extremes.pop_back();
}

/// As many samples again will bring about one value past the furthest so far. Adds bins for it,
/// from an exponential tail that is fitted to the extremes, and returns how far they go. This
/// matters when few values were seen, and is drowned out when many were.
float add_unseen_tail(std::vector<Bin>& bins, std::span<const float> extremes, double sign,
                      float bound) {
  double spread = 0;
  for (const float extreme : extremes) spread += extreme - extremes.back();
  spread /= static_cast<double>(std::max<size_t>(extremes.size() - 1, 1));
  double reach = extremes.front();
  bins.push_back({sign * reach, 1});  // The counts may have missed it.
  for (int step = 0; step < 8; ++step) {
    reach = std::min({extremes.front() + (step + 0.5) * spread, sign * bound, 1e38});
    bins.push_back({sign * reach, std::exp(-step) - std::exp(-step - 1)});
  }
  return static_cast<float>(sign * reach);
}

}  // namespace

Histogram::Histogram() : counts_(kBins) {}

void Histogram::add(std::span<const float> values) {
  const auto [low, high] = finite_range(values);
  keep_furthest(depths_, -low);
  keep_furthest(peaks_, high);

  // A stride that divides the size would keep to the same few columns or channels.
  size_t stride = values.size() / kMaxCounted + 1;
  while (stride > 1 && std::gcd(stride, values.size()) != 1) ++stride;
  for (size_t i = 0; i < values.size(); i += stride) {
    counts_[std::bit_cast<uint32_t>(values[i]) >> kDroppedBits] += stride;
  }
}

Affine Histogram::best_grid(const Bounds& bounds) const {
  std::vector<Bin> bins;
  const float lowest = add_unseen_tail(bins, depths_, -1, bounds.low);
  const float highest = add_unseen_tail(bins, peaks_, 1, bounds.high);
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    const auto centre = std::bit_cast<float>(bin << kDroppedBits | 1U << (kDroppedBits - 1));
    if (counts_[bin] == 0 || !std::isfinite(centre)) continue;
    bins.push_back(
        {std::clamp(centre, -depths_.front(), peaks_.front()), static_cast<double>(counts_[bin])});
  }

  float low = lowest;
  float high = highest;
  double least = squared_error(bins, Affine::covering(low, high));
  const auto try_range = [&](float new_low, float new_high) {
    const double error = squared_error(bins, Affine::covering(new_low, new_high));
    if (error >= least) return;
    least = error;
    low = new_low;
    high = new_high;
  };
  for (int round = 0; round < 2; ++round) {
    for (int step = 0; step < 128; ++step) {
      const float share = std::pow(0.97F, static_cast<float>(step));
      try_range(low, highest * share);
      try_range(lowest * share, high);
    }
  }
  return Affine::covering(low, high);
}

}  // namespace onnxtune
