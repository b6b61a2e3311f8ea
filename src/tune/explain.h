#pragma once

#include "tune/explore.h"

// What the report shows of a pick, beyond its verdict.

namespace onnxtune {

/// One layer of one plan. What cannot be measured is left out.
struct LayerFacts {
  size_t bytes = 0;
  double weight_db = 0;
  std::optional<double> local_db;        ///< Of its input.
  std::optional<double> accumulated_db;  ///< Of its result.
  std::optional<double> time_share;
};

enum class Detail : std::uint8_t { kWeightsOnly, kAll };

std::vector<LayerFacts> explain_layers(const Workbench& bench, const Plan& plan, Detail detail);

struct ChangedSample {
  size_t sample = 0;
  std::optional<Answer> answer;  ///< The one of its answers that changed most.
  std::optional<int64_t> label;
  double noise = 0;  ///< Over signal, of its worst output.
};

/// The few that changed most: by changed answers and then divergence, or by noise.
std::vector<ChangedSample> most_changed(const Scores& scores, std::span<const size_t> samples,
                                        const Evaluator& evaluator, ErrorKind kind);

}  // namespace onnxtune
