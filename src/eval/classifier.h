#pragma once

#include <string>

#include "base/tensor_store.h"
#include "base/value_info.h"
#include "metrics/score.h"

namespace onnxtune {

/// The output whose largest entry is the model's answer.
struct Classifier {
  std::optional<size_t> output;
  size_t classes = 0;
  bool gives_probabilities = false;
  std::string problem;  ///< Why there is no such output.
};

/// Goes by the float model's results on `samples`. Probabilities win over other rows of numbers.
/// If that leaves several, none is chosen: agreement on the wrong one would prove nothing.
Classifier find_classifier(std::span<const ValueInfo> outputs, const TensorStore& results,
                           std::span<const size_t> samples);

}  // namespace onnxtune
