#pragma once

#include <map>

#include "eval/evaluator.h"
#include "formats/prepared.h"
#include "quant/regions.h"
#include "tune/site_probes.h"

namespace onnxtune::tuning {

/// The error that each layer causes alone in its format of the plan; 0 for one in float.
std::vector<double> layer_errors(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                 const tasks::Metric& metric, const quant::Plan& plan,
                                 std::span<const size_t> samples);

/// The output error that each source of error causes alone.
struct Sensitivity {
  std::vector<formats::ByFormat<double>> weights;  ///< By layer.
  /// By tensor, not by layer: neighbours in int8 share a tensor, and it is rounded only once.
  std::map<std::string, double> activations;
  size_t samples = 0;
  bool shared = false;  ///< Neighbours may have shared a probe; see probe_sites().

  /// Errors from different sources roughly add.
  double predict(const quant::Network& network, const quant::Plan& plan) const;
  /// The same, with the plan's regions at hand.
  double predict(const quant::Network& network, const quant::Plan& plan,
                 const quant::Regions& regions) const;
};

/// Measures each layer's weight in one format, and scales that by each format's local error.
/// Measures activations too if any layer can compute in a Q/DQ region. What gradients do not give
/// is probed.
Sensitivity measure_sensitivity(const formats::Prepared& model, const eval::Evaluator& evaluator,
                                const tasks::Metric& metric);

}  // namespace onnxtune::tuning
