#pragma once

#include "engine/engine.h"

namespace onnxtune {

/// A model whose layers all lie in its main graph, but for those of loops.
struct FlatModel {
  Model model;  ///< Its outputs are the original's, then the guards.
  /// The conditions of the inlined Ifs. The model is only valid for samples that give them these
  /// values.
  std::vector<std::pair<std::string, bool>> guards;
  /// Of the nodes, by scoped path. One from a function has its caller's.
  std::unordered_map<std::string, std::string> own_names;
};

/// Inlines functions, and replaces each If by the branch that `feed` takes on `engine`.
FlatModel flatten(const Model& tidy, const Tensors& feed, const Engine& engine);

bool is_true(const Tensor& condition);

/// Inserts a lossless DequantizeLinear and QuantizeLinear after each QLinear operator, and after
/// the nodes that only move its values, so that those results can be watched as floats.
void tap_integer_results(Graph& graph);

}  // namespace onnxtune
