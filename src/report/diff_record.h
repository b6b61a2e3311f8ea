#pragma once

#include "base/json.h"
#include "diff/localise.h"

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
  std::span<const Contender> models;
  std::span<const Venue> venues;
  const SharedSamples& samples;
  std::span<const MatrixCell> cells;
  std::span<const PairFindings> pairs;
  const Context& context;
};

Json diff_json(const DiffRecord& diff);

Json venue_json(const Venue& venue);
Json shared_data_json(const DataOptions& options, const SharedSamples& samples);
Json settled_budget_json(const Budget& settled, const Budget& given, const Agreement& agreement);

}  // namespace onnxtune
