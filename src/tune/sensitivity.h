#pragma once

#include <map>

#include "tune/site_probes.h"

namespace onnxtune {

/// The output error that each source of error causes alone.
struct Sensitivity {
  std::vector<ByFormat<double>> weights;  ///< By layer.
  /// By tensor, not by layer: neighbours in int8 share a tensor, and it is rounded only once.
  std::map<std::string, double> activations;
  size_t samples = 0;
  bool shared = false;  ///< Neighbours may have shared a probe; see probe_sites().

  /// Errors from different sources roughly add.
  double predict(const Network& network, const Plan& plan) const;
};

/// Probes each layer's weight in one format, and scales that by each format's local error. Probes
/// activations too if any layer can compute in a Q/DQ region.
Sensitivity measure_sensitivity(const Prepared& model, const Evaluator& evaluator,
                                const Metric& metric);

}  // namespace onnxtune
