#pragma once

#include "graph/rewrite/passes.h"

namespace onnxtune::graph {

/// Names of fusions, in the order in which they are applied.
using Fusions = std::vector<std::string>;

Fusions all_fusions();
constexpr const char* kGeluFusion = "gelu";     ///< The only one that is not exact.
constexpr const char* kJoinedProducts = "qkv";  ///< It only changes layers in int8-dynamic.
/// Whether a fusion is slower for some sizes. The others only take work away.
bool may_be_slower(const std::string& fusion);

struct Fused {
  Model model;
  Fusions applied;
};

/// Puts ONNX Runtime's own operators in place of the parts of a normalised transformer. Weights,
/// and the nodes that read them, stay as they are. If none of `wanted` applies, so does the rest.
///
/// A rule takes a pattern to mean what exporters mean by it, so its result must be checked.
Fused fuse(const Model& model, const Fusions& wanted, const Evaluate& evaluate);

/// The rest of the fusions that were applied, once the layers have their formats.
Model finish_fusions(Model lowered, const Fusions& applied);

}  // namespace onnxtune::graph
