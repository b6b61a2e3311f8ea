#include "quant/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "quant/kernels.h"

namespace onnxtune {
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

Record Histogram::record() const {
  std::vector<uint64_t> filled;  // Pairs of a bin and its count.
  for (size_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] > 0) filled.insert(filled.end(), {bin, counts_[bin]});
  }
  return {
      .tensors = {vector_tensor(std::move(filled)), vector_tensor(peaks_), vector_tensor(depths_)}};
}

void Histogram::merge(const Record& other) {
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

}  // namespace onnxtune
