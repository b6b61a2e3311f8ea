#pragma once

#include "diff/agreement.h"
#include "diff/definitions.h"
#include "diff/layer_errors.h"
#include "diff/windows.h"
#include "exec/executor.h"

namespace onnxtune::diffing {

struct ComparedLayer {
  std::string name;  ///< A scoped path, like the nodes'.
  std::string op;
  std::vector<std::string> nodes;
  std::vector<std::string> other_nodes;
  Shape shape;
  Definition definition;
  std::vector<LayerError> errors;  ///< As in Localisation::samples.
  bool at_fault = false;
};

struct Divergence {
  size_t layer = 0;
  std::string node;  ///< As the first model's file names it.
  std::string path;
  std::string op;
  std::string cause;
  std::string before;  ///< See Definition.
  /// The first model's nodes that have to run together to show it.
  std::vector<std::string> nodes;
  bool bisected = false;
  size_t sample = 0;
  double noise = 0;
};

struct Localisation {
  std::string problem;  ///< Why the layers could not be compared at all.
  std::vector<std::string> notes;
  std::vector<size_t> samples;
  std::vector<ComparedLayer> layers;
  bool has_own_errors = false;
  std::optional<Divergence> divergence;
  std::optional<Reduction> reduction;
};

/// Compares two cells layer by layer, and names the first layer at fault. What goes wrong with an
/// engine is kept in the result.
Localisation localise(const Agreement& agreement, const BridgedDataset& samples,
                      const LayerOptions& options, exec::Executor& executor);

}  // namespace onnxtune::diffing
