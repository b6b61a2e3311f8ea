#pragma once

#include <cstddef>
#include <span>

namespace onnxtune::stats {

struct Softmax {
  size_t top = 0;
  double log_total = 0;  ///< A logit less this is a log-probability. NaN if any logit is.
};

/// For rows as long as a vocabulary. If `weights` is not empty, it gets exp(logit - highest).
Softmax softmax_of(std::span<const float> logits, std::span<float> weights = {});

}  // namespace onnxtune::stats
