#include "quant/ranges.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>

#include "quant/kernels.h"

namespace onnxtune::quant {
namespace {

/// Leaves 4 bits of mantissa: bins 3% to 6% wide.
constexpr unsigned kDroppedBits = 19;
constexpr size_t kBins = size_t{1} << (32 - kDroppedBits);
constexpr size_t kMaxCounted = 16384;
constexpr size_t kExtremes = 16;

void keep_furthest(std::vector<float>& extremes, float value) {
  extremes.insert(std::ranges::upper_bound(extremes, value, std::greater()), value);
  if (extremes.size() > kExtremes) extremes.pop_back();
}

/// At each end, as in the usual 99.999th percentile.
constexpr double kClippedShare = 1e-5;
constexpr size_t kEntropyBins = 2048;

struct Mass {
  double value;
  double count;
  double result = 0;  ///< What the activation function makes of the value.
  double slope = 1;
};

/// After the activation function.
double squared_error(std::span<const Mass> bins, const QuantParams& quant, Activation activation) {
  const double low = quant.dequantize(0);
  const double high = quant.dequantize(255);
  const double at_low = activation(low);
  const double at_high = activation(high);
  const double rounding = double{quant.scale} * quant.scale / 12;
  double total = 0;
  for (const auto& [value, count, result, slope] : bins) {
    const double clipped = value < low ? result - at_low : value > high ? result - at_high : 0;
    // Values near zero round to it, so a Relu's many zeros cost nothing.
    total += count * (clipped * clipped + slope * slope * std::min(rounding, value * value));
  }
  return total;
}

/// In as many new samples, about one value will lie past the furthest so far. This adds bins for
/// it, from an exponential tail fitted to the extremes, and returns how far they reach. That
/// matters only when few values were seen.
float add_unseen_tail(std::vector<Mass>& bins, std::span<const float> extremes, double sign,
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

Bounds whole_range(const Histogram& histogram) {
  return {-histogram.depths().front(), histogram.peaks().front()};
}

Bounds least_squares_range(const Histogram& histogram, const RangeContext& context) {
  const auto [bounds, symmetric, activation, bits] = context;
  std::vector<Mass> bins;
  const float lowest = add_unseen_tail(bins, histogram.depths(), -1, bounds.low);
  const float highest = add_unseen_tail(bins, histogram.peaks(), 1, bounds.high);
  if (bits == kWideBits) return {lowest, highest};  // Rounding costs next to nothing.
  for (const auto& [inner, outer, count] : histogram.bins())
    bins.push_back({(double{inner} + outer) / 2, count});
  for (Mass& bin : bins) {
    const double step = 1e-3 * (1 + std::abs(bin.value));
    bin.result = activation(bin.value);
    bin.slope = (activation(bin.value + step) - bin.result) / step;
  }

  float low = lowest;
  float high = highest;
  double least = squared_error(bins, QuantParams::covering(low, high, symmetric), activation);
  const auto try_range = [&](float new_low, float new_high) {
    const double error =
        squared_error(bins, QuantParams::covering(new_low, new_high, symmetric), activation);
    if (error >= least) return;
    least = error;
    low = new_low;
    high = new_high;
  };
  for (int round = 0; round < 2; ++round) {
    for (int step = 0; step < 128; ++step) {
      const float share = std::pow(0.97F, static_cast<float>(step));
      try_range(symmetric ? lowest * share : low, highest * share);
      try_range(lowest * share, high);
    }
  }
  return {low, high};
}

Bounds percentile_range(const Histogram& histogram) {
  const std::vector<Histogram::Bin> bins = histogram.bins();
  double total = 0;
  // Zeros would crowd out the few values of a sparse tensor, which the counts may even miss.
  for (const Histogram::Bin& bin : bins) total += bin.inner == 0 ? 0 : bin.count;
  if (total == 0) return whole_range(histogram);
  const auto reach = [&](float sign) {
    double beyond = 0;
    for (const auto& [inner, outer, count] : std::views::reverse(bins)) {
      if (outer * sign <= 0) continue;
      beyond += count;
      if (beyond > kClippedShare * total) return outer;
    }
    return 0.0F;
  };
  return {reach(-1), reach(1)};
}

/// Counts of magnitudes, in equal bins up to `top`. Zero is always quantized exactly, so a Relu's
/// many zeros are left out.
std::vector<double> magnitude_counts(const Histogram& histogram, double top) {
  std::vector<double> counts(kEntropyBins);
  for (const auto& [inner, outer, count] : histogram.bins()) {
    if (inner == 0) continue;
    const double from = std::min(std::abs(inner) / top, 1 - 1e-9) * kEntropyBins;
    const double to = std::max(std::abs(outer) / top * kEntropyBins, from + 1e-9);
    for (auto i = static_cast<size_t>(from); static_cast<double>(i) < to; ++i) {
      const auto left = static_cast<double>(i);
      counts[i] += count * (std::min(to, left + 1) - std::max(from, left)) / (to - from);
    }
  }
  return counts;
}

/// KL divergence from the counts when clipped to their first `kept` bins, to those bins as `levels`
/// codes show them: each code's count spread evenly over its bins that are in use.
double information_lost(std::span<const double> counts, size_t kept, size_t levels) {
  const double inside = std::reduce(counts.begin(), counts.begin() + static_cast<ptrdiff_t>(kept));
  const double total = std::reduce(counts.begin(), counts.end());
  if (counts[kept - 1] == 0) return INFINITY;
  double lost = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * kept / levels;
    const auto own = counts.subspan(first, (level + 1) * kept / levels - first);
    const auto used = static_cast<double>(std::ssize(own) - std::ranges::count(own, 0.0));
    const double sum = std::reduce(own.begin(), own.end());
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i] == 0) continue;
      const double share = (own[i] + (first + i + 1 == kept ? total - inside : 0)) / total;
      lost += share * std::log(share / (sum / used / inside));
    }
  }
  return lost;
}

Bounds entropy_range(const Histogram& histogram, bool symmetric) {
  const float depth = histogram.depths().front();
  const float peak = histogram.peaks().front();
  const float top = std::max(depth, peak);
  if (top == 0) return {0, 0};
  const std::vector<double> counts = magnitude_counts(histogram, top);
  float best = top;
  double least = INFINITY;
  for (size_t kept = kEntropyBins; kept >= 256; kept -= 8) {
    const float reach = top * (static_cast<float>(kept) / kEntropyBins);
    // The shorter side takes its share of the codes.
    const float levels = 255 / (symmetric ? 2 : 1 + std::min({depth, peak, reach}) / reach);
    const double lost = information_lost(counts, kept, static_cast<size_t>(levels));
    if (lost >= least) continue;
    least = lost;
    best = reach;
  }
  return {-std::min(depth, best), std::min(peak, best)};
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

exec::Record Histogram::record() const {
  std::vector<uint64_t> filled;  // Pairs of a bin and its count.
  for (size_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] > 0) filled.insert(filled.end(), {bin, counts_[bin]});
  }
  return {
      .tensors = {vector_tensor(std::move(filled)), vector_tensor(peaks_), vector_tensor(depths_)}};
}

void Histogram::merge(const exec::Record& other) {
  const std::span<const uint64_t> filled = other.tensors.at(0).values<uint64_t>();
  for (size_t i = 0; i < filled.size(); i += 2) counts_.at(filled[i]) += filled[i + 1];
  for (const float peak : other.tensors.at(1).values<float>()) keep_furthest(peaks_, peak);
  for (const float depth : other.tensors.at(2).values<float>()) keep_furthest(depths_, depth);
}

std::vector<Histogram::Bin> Histogram::bins() const {
  const auto edge = [&](uint32_t bits) {
    return std::clamp(std::bit_cast<float>(bits), -depths_.front(), peaks_.front());
  };
  std::vector<Bin> bins;
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    const uint32_t bits = bin << kDroppedBits;
    if (counts_[bin] == 0 || !std::isfinite(std::bit_cast<float>(bits))) continue;
    bins.push_back(
        {edge(bits), edge(bits + (1U << kDroppedBits)), static_cast<double>(counts_[bin])});
  }
  return bins;
}

QuantParams choose_params(const Histogram& histogram, Calibration method,
                          const RangeContext& context) {
  const auto [low, high] = [&] {
    switch (method) {
      case Calibration::kMinMax: return whole_range(histogram);
      case Calibration::kPercentile: return percentile_range(histogram);
      case Calibration::kEntropy:
        return context.bits == kWideBits ? whole_range(histogram)
                                         : entropy_range(histogram, context.symmetric);
      case Calibration::kMse: break;
    }
    return least_squares_range(histogram, context);
  }();
  return QuantParams::covering(low, high, context.symmetric, context.bits);
}

}  // namespace onnxtune::quant
