#pragma once

#include "graph/rewrite/symbolic_shapes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {

/// Appends the nodes of a backward pass to a graph.
class BackwardWriter {
 public:
  BackwardWriter(Graph& graph, const SymbolicShapes& shapes)
      : graph_(&graph), shapes_(&shapes), namer_(graph) {}

  const SymbolicShapes& shapes() const { return *shapes_; }
  std::string fresh() { return namer_.fresh(text("g{}", namer_.size())); }
  /// A node with new names, whose outputs are returned.
  std::vector<std::string> write(Node node);
  std::string step(const std::string& op, std::vector<std::string> inputs,
                   std::map<std::string, Attribute> attributes = {}) {
    return write({"", op, std::move(inputs), {""}, std::move(attributes)}).front();
  }
  std::string constant(Tensor value) {
    return graph_->constants.emplace(fresh(), std::move(value)).first->first;
  }
  std::string number(float value) { return constant(scalar(value)); }
  std::string integers(Shape values) { return constant(vector_tensor(std::move(values))); }

 private:
  Graph* graph_;
  const SymbolicShapes* shapes_;
  Namer namer_;
};

/// The gradient of a node's input, given that of one of its outputs. Empty if there is no rule.
std::string input_gradient(const Node& node, size_t input, size_t output,
                           const std::string& gradient, BackwardWriter& writer);

}  // namespace onnxtune::graph
