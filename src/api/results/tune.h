#pragma once

#include "api/results/parts.h"
#include "tasks/signals.h"
#include "tune/explain.h"
#include "tune/fallback.h"

// Builds the results of `tune` and `quantize`.

namespace onnxtune {

std::string model_file_name(Pick pick);
std::string plan_file_name(Pick pick);
fs::path plan_file_name(size_t point);

struct FinishedRun {
  const TuneOptions& options;
  const ModelFile& file;
  const Evaluator& evaluator;
  const Goal& goal;
  const Findings& findings;
  const Explanations& layers;
  SampleCount held_out;  ///< Without its near-copies, unless those are all.
};

TuneResult tune_result(const FinishedRun& run, const Context& context);

struct FinishedConversion {
  const QuantizeOptions& options;
  const ModelFile& file;
  const Prepared& model;
  const Conversion& conversion;
  const std::optional<Partition>& placed;
  size_t bytes = 0;
  /// These are there only with data.
  const Evaluator* evaluator = nullptr;
  std::optional<Fidelity> fidelity;
  std::optional<Latency> latency;
  std::optional<Noise> noise;  ///< On made-up samples, if there is no fidelity.
  std::string failure;
};

QuantizeResult quantize_result(const FinishedConversion& done, const Engine& engine,
                               const Context& context);

}  // namespace onnxtune
