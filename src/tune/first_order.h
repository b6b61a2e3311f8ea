#pragma once

#include "eval/evaluator.h"
#include "formats/prepared.h"

namespace onnxtune::tuning {

/// The output error that each source causes alone, to first order. One that is missing must be
/// probed: no gradient reaches it, or the metric has none.
struct FirstOrderErrors {
  std::map<std::pair<size_t, Format>, double> layers;
  std::map<std::string, double> activations;
};

/// One backward pass for each sample shows what every value is worth to the metric. A layer's error
/// is that times what its format changes in its own result. So the time grows with the model's
/// depth, where that of probes grows with its square.
///
/// Each of `plans` asks for its layers that are not in float, none of which may be static.
FirstOrderErrors first_order_errors(const formats::Prepared& model,
                                    const eval::Evaluator& evaluator, const tasks::Metric& metric,
                                    std::span<const size_t> samples,
                                    std::span<const quant::Plan> plans,
                                    std::span<const std::string> activations);

}  // namespace onnxtune::tuning
