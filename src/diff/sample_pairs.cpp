#include "diff/sample_pairs.h"

#include <cmath>
#include <ranges>

#include "base/indices.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kSamplesOfEachSide = 5;
constexpr size_t kLayersOfAPair = 10;

SamplePair pair_of_samples(std::span<const ComparedLayer> layers, size_t disagreeing,
                           size_t agreeing) {
  const auto gap = [&](size_t layer) {
    const std::vector<LayerError>& errors = layers[layer].errors;
    if (errors.empty()) return 0.0;
    return std::abs(errors[disagreeing].total.mean() - errors[agreeing].total.mean());
  };
  std::vector<size_t> order = indices(layers.size());
  std::erase_if(order, [&](size_t layer) { return !std::isfinite(gap(layer)) || gap(layer) == 0; });
  std::ranges::stable_sort(order, std::greater(), gap);
  order.resize(std::min(order.size(), kLayersOfAPair));
  return {disagreeing, agreeing, std::move(order)};
}

}  // namespace

std::vector<SamplePair> pair_samples(const Localisation& found,
                                     std::span<const SampleAgreement> samples) {
  std::vector<size_t> agreeing;
  std::vector<size_t> disagreeing;
  for (size_t i = 0; i < found.samples.size(); ++i)
    (samples[found.samples[i]].agrees ? agreeing : disagreeing).push_back(i);
  std::ranges::stable_sort(disagreeing, std::greater(),
                           [&](size_t i) { return samples[found.samples[i]].noise; });
  const size_t partners = std::min(agreeing.size(), kSamplesOfEachSide);
  std::vector<SamplePair> pairs;
  for (const size_t bad : std::views::take(disagreeing, kSamplesOfEachSide)) {
    for (size_t i = 0; i < partners; ++i) {
      SamplePair pair =
          pair_of_samples(found.layers, bad, agreeing[i * agreeing.size() / partners]);
      if (!pair.layers.empty()) pairs.push_back(std::move(pair));
    }
  }
  return pairs;
}

}  // namespace onnxtune::diffing
