#pragma once

#include "diff/parts.h"
#include "exec/executor.h"

namespace onnxtune::diffing {

/// Of one link's result, on one sample or on several.
struct LayerError {
  tasks::Difference total;      ///< With each model left to itself.
  tasks::Difference own;        ///< With both given the first model's inputs to the layer.
  tasks::Difference inherited;  ///< What the second model's own inputs change from that.
};

struct LayerErrors {
  std::vector<size_t> samples;                   ///< Those that could be watched.
  std::vector<std::vector<LayerError>> by_link;  ///< And then as in `samples`.
  /// Why the layers could not be run alone, so that only totals are known; empty if they could.
  std::string problem;
};

/// Holds the tensors of a few samples at a time. First it drops the links whose values the two
/// models represent differently. `key` is for the journal.
LayerErrors measure_layers(LinkedModels& models, std::span<const size_t> samples,
                           const std::string& key, exec::Executor& executor);

}  // namespace onnxtune::diffing
