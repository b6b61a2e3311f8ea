#pragma once

#include "api/model_folder.h"
#include "api/results/parts.h"
#include "tasks/signals.h"
#include "tune/explain.h"
#include "tune/fallback.h"

// Builds the results of `tune` and `quantize`.

namespace onnxtune::api {

/// Inside the run's folder. With `layout`, the float model's folder, a pick is a folder too.
fs::path model_file_name(Pick pick, const std::optional<ModelFolder>& layout, size_t graph = 0);
std::string plan_file_name(Pick pick);
fs::path plan_file_name(size_t point);

struct FinishedRun {
  const TuneOptions& options;
  const graph::ModelFile& file;
  const eval::Evaluator& evaluator;
  const tuning::Goal& goal;
  const tuning::Findings& findings;
  const tuning::Explanations& layers;
  tasks::SampleCount held_out;  ///< Without its near-copies, unless those are all.
  const std::optional<ModelFolder>& layout;
};

/// The limits on accuracy, size and time, without what follows from them.
TuneResult::Budget limits_result(const tuning::Goal& goal);

TuneResult tune_result(const FinishedRun& run, const exec::Context& context);

struct FinishedConversion {
  const QuantizeOptions& options;
  const graph::ModelFile& file;
  const formats::Prepared& model;
  const tuning::Conversion& conversion;
  const std::optional<target::Partition>& placed;
  size_t bytes = 0;
  /// These are there only with data.
  const eval::Evaluator* evaluator = nullptr;
  std::optional<tasks::Fidelity> fidelity;
  std::optional<eval::Latency> latency;
  std::optional<tasks::Noise> noise;  ///< On made-up samples, if there is no fidelity.
  std::optional<tasks::Verdict> verdict;
  std::string failure;
  std::optional<results::Assignment> assignment;
};

QuantizeResult quantize_result(const FinishedConversion& done, const engine::Engine& engine,
                               const exec::Context& context);

}  // namespace onnxtune::api
