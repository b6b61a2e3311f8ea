#pragma once

#include "base/json.h"
#include "exec/context.h"
#include "formats/analyse.h"
#include "graph/load.h"
#include "target/partition.h"
#include "tasks/signals.h"
#include "tune/explain.h"
#include "tune/fallback.h"

// The JSON that each command gives. docs/files.md describes every field.

namespace onnxtune {

constexpr std::string_view kRunFormat = "onnxtune-run";
constexpr int kRunVersion = 1;

/// What makes two runs in one folder the same run, beside the budget.
Json run_identity(const ModelFile& file, const InterfaceOptions& interface, const Dataset& data,
                  const Target& target);
Json budget_json(const Budget& budget);

/// What else the work in a journal holds for: the splits, our version, the engine and the CPU.
Json run_setting(const Dataset& data, const Engine& engine, const Context& context);

std::string model_file_name(Pick pick);
std::string plan_file_name(Pick pick);
fs::path plan_file_name(size_t point);

struct RunRecord {
  const TuneOptions& options;
  const ModelFile& file;
  const Evaluator& evaluator;
  const Goal& goal;
  const Findings& findings;
  const Explanations& layers;
  SampleCount held_out;  ///< Without its near-copies, unless those are all.
  const Context& context;
  std::string failure;
};

Json run_json(const RunRecord& run);

/// For a run that was stopped with nothing to write.
Json stopped_json(const Context& context, const std::string& failure);

struct QuantizeRecord {
  const QuantizeOptions& options;
  const ModelFile& file;
  const Prepared& model;
  const Conversion& conversion;
  const std::optional<Partition>& placed;
  fs::path output;
  size_t bytes = 0;
  /// These are there only with data.
  const Evaluator* evaluator = nullptr;
  std::optional<Fidelity> fidelity;
  std::optional<Latency> latency;
  bool measured_on_calibration = false;
  std::optional<Noise> noise;  ///< On made-up samples, if there is no fidelity.
  std::string failure;
};

Json quantize_json(const QuantizeRecord& record, const Engine& engine, const Context& context);

Json inspect_json(const ModelFile& file, const Analysis& analysis, const Context& context);

}  // namespace onnxtune
