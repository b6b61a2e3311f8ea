#pragma once

#include "tune/tune.h"

// What the report shows of a pick, beyond its verdict.

namespace onnxtune::tuning {

/// One layer of one plan. What cannot be measured is left out.
struct LayerFacts {
  size_t bytes = 0;
  double weight_db = 0;
  std::optional<double> local_db;        ///< Of its input.
  std::optional<double> accumulated_db;  ///< Of its result.
  std::optional<double> time_share;
};

/// By point, for the float model and for those that are shipped.
using Explanations = std::map<size_t, std::vector<LayerFacts>>;

/// It runs in this process alone.
Explanations explain_picks(const Findings& findings, const eval::Evaluator& evaluator,
                           const eval::Timer& timer, exec::Warnings& warnings);

/// For a layer of a shipped pick that is in fp32; and for one of `fastest` that computes in float.
/// Otherwise it is empty.
std::string why_float(const Findings& findings, const Goal& goal, Pick pick, size_t point,
                      size_t layer);

}  // namespace onnxtune::tuning
