#pragma once

#include "base/json.h"
#include "diff/localise.h"
#include "exec/context.h"

// The JSON of `diff`. docs/files.md describes every field.

namespace onnxtune {

constexpr const char* kDiffFile = "diff.json";
constexpr std::string_view kDiffFormat = "onnxtune-diff";
constexpr int kDiffVersion = 1;

constexpr const char* kReducedModel = "model.onnx";
constexpr const char* kReducedReference = "reference.onnx";
fs::path reduced_folder(size_t comparison);

struct PairFindings {
  Agreement agreement;
  std::optional<Budget> budget;  ///< With its defaults.
  std::optional<Localisation> layers;

  bool breaks_budget() const { return budget && !agreement.keeps(*budget); }
};

struct DiffRecord {
  const DiffOptions& options;
  std::span<const DiffModel> models;
  std::span<const DiffEngine> engines;
  const BridgedDataset& samples;
  std::span<const MatrixCell> cells;
  std::span<const PairFindings> pairs;
  const Context& context;
};

Json diff_json(const DiffRecord& diff);

Json diff_engine_json(const DiffEngine& engine);
Json shared_data_json(const DataOptions& options, const BridgedDataset& samples);
Json applied_budget_json(const Budget& applied, const Budget& given, const Agreement& agreement);

}  // namespace onnxtune
