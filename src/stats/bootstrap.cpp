#include "stats/bootstrap.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace onnxtune::stats {

Bootstrap::Bootstrap(size_t samples, size_t resamples, const std::function<double(Weights)>& figure)
    : samples_(samples), estimate_(figure(std::vector<uint32_t>(samples, 1))) {
  Random random(samples);
  std::vector<uint32_t> weights(samples);
  for (size_t round = 0; round < resamples; ++round) {
    std::ranges::fill(weights, 0);
    for (size_t i = 0; i < samples; ++i) ++weights[random.below(samples)];
    // A resample may lack what the figure is made from.
    const double again = figure(weights);
    resampled_.push_back(std::isfinite(again) ? again : estimate_);
  }
  std::ranges::sort(resampled_);
}

Interval Bootstrap::interval(double confidence) const {
  const auto tail = static_cast<size_t>((1 - confidence) * static_cast<double>(resampled_.size()));
  const double freedom = std::max(1.0, static_cast<double>(samples_) - 1);
  const double width = std::max({student_quantile(confidence, freedom) * standard_error(),
                                 estimate_ - resampled_[tail],
                                 resampled_[resampled_.size() - 1 - tail] - estimate_});
  return {estimate_, estimate_ - width, estimate_ + width};
}

}  // namespace onnxtune::stats
