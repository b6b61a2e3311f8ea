#pragma once

#include "diff/alignment.h"
#include "diff/output_bridge.h"

namespace onnxtune::diffing {

/// Noise ratios. Float arithmetic in another order stays below the first; the second is no longer
/// rounding in any format.
constexpr double kFloatNoise = 1e-8;
constexpr double kGrossNoise = 1e-2;

/// A layer of a comparison: a step of each model that should hold the same values, and what
/// computes it from the links before.
struct Link {
  StepPair steps;
  Segment first;  ///< Its sources are links here, not steps.
  Segment second;
  std::vector<size_t> sources;  ///< The links that either segment reads.
};

/// Two models, and their traces on one sample.
struct LinkedModels {
  const WatchedModel& first;
  const WatchedModel& second;
  size_t sample = 0;
  Trace first_trace;
  Trace second_trace;
  std::vector<Link> links;  ///< In the order of the first model's nodes.

  /// On `sample`.
  tasks::Difference difference(const StepPair& steps) const;
  bool fits(const StepPair& steps) const;
  /// Joins each link that `unwanted` marks to those that read it.
  void drop_links(const std::vector<bool>& unwanted);
  /// Takes the links' steps, and works out the rest.
  void set_links(std::vector<StepPair> pairs);
};

/// A node that only one model has, such as a BatchNormalization that the other has folded, shares
/// a link with its neighbour. Throws EngineError if `sample` cannot be watched.
LinkedModels link_models(const WatchedModel& first, const WatchedModel& second, size_t sample,
                         const OutputBridge& bridge);

}  // namespace onnxtune::diffing
