#pragma once

#include "onnxtune/results/model.h"
#include "target/partition.h"

namespace onnxtune::target {

struct Fitted {
  graph::Model model;
  std::vector<results::Rewrite> rewrites;
};

/// Writes nodes of a normalised model in other forms that compute the same, wherever more of it
/// then fits the target. Nodes that are `kept` stay as they are. Masks are bounded only if
/// `bounds_masks`, since that is not exact for every input.
Fitted fit(const graph::Model& model, const Target& target, const std::set<std::string>& kept,
           const graph::Evaluate& evaluate, bool bounds_masks);

}  // namespace onnxtune::target
