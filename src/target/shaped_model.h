#pragma once

#include "graph/flow.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune {

/// A normalised model, with the shapes that can be inferred in its main graph.
class ShapedModel {
 public:
  explicit ShapedModel(Model normalized);

  const Model& model() const { return model_; }
  const std::vector<Node>& nodes() const { return model_.graph.nodes; }
  const Wiring& wiring() const { return wiring_; }
  const Flow& flow() const { return flow_; }
  /// With no type and no shape if nothing is known.
  const ValueInfo& info(const std::string& value) const;

  bool is_fixed(const std::string& value) const { return info(value).is_fixed(); }

  /// False for arithmetic on shapes and constants, which a compiler does ahead of time.
  bool computes(size_t node) const { return flow_.of(nodes()[node]) == Dependence::kSamples; }
  /// Those that a node reads, once each.
  std::vector<std::string> activations(const Node& node) const;

  /// In these two, a size that is left open counts as 1.
  double elements(const std::string& value) const;
  double multiplies(const Node& node) const;

 private:
  Model model_;
  Wiring wiring_;
  Flow flow_;
  std::unordered_map<std::string, ValueInfo> infos_;
};

/// Also folds the arithmetic on shapes that are fixed, as a device's compiler does.
ShapedModel with_shapes_folded(Model normalized, const Evaluate& evaluate);

}  // namespace onnxtune
