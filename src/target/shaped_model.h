#pragma once

#include "graph/flow.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::target {

/// A normalised model, with the shapes that can be inferred in its main graph.
class ShapedModel {
 public:
  explicit ShapedModel(graph::Model normalized);

  const graph::Model& model() const { return model_; }
  const std::vector<graph::Node>& nodes() const { return model_.graph.nodes; }
  const graph::Wiring& wiring() const { return wiring_; }
  const graph::Flow& flow() const { return flow_; }
  /// With no type and no shape if nothing is known.
  const ValueInfo& info(const std::string& value) const;

  bool is_fixed(const std::string& value) const { return info(value).is_fixed(); }

  /// False for arithmetic on shapes and constants, which a compiler does ahead of time.
  bool computes(size_t node) const {
    return flow_.of(nodes()[node]) == graph::Dependence::kSamples;
  }
  /// Those that a node reads, once each.
  std::vector<std::string> activations(const graph::Node& node) const;

  /// In these two, a size that is left open counts as 1.
  double elements(const std::string& value) const;
  double multiplies(const graph::Node& node) const;

 private:
  graph::Model model_;
  graph::Wiring wiring_;
  graph::Flow flow_;
  std::unordered_map<std::string, ValueInfo> infos_;
};

/// Also folds the arithmetic on shapes that are fixed, as a device's compiler does.
ShapedModel with_shapes_folded(graph::Model normalized, const graph::Evaluate& evaluate);

}  // namespace onnxtune::target
