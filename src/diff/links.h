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

/// Where the second model scales channels in a way that cancels out.
struct Equalisation {
  std::map<size_t, Tensor> gains;  ///< By step.
  /// By node: how its weights differ from the first model's, once all gains are divided out.
  std::map<size_t, tasks::Difference> weights;
};

/// Two models, and their traces on one sample. The second's is without its gains.
struct LinkedModels {
  const WatchedModel& first;
  const WatchedModel& second;
  size_t sample = 0;
  Trace first_trace;
  Trace second_trace;
  std::vector<Link> links;  ///< In the order of the first model's nodes.
  Equalisation equalisation;

  /// A trace of the second model without its gains.
  Trace without_gains(Trace trace) const;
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
