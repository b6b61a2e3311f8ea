#pragma once

#include "graph/rewrite/symbolic_shapes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {

using Attributes = std::map<std::string, Attribute>;

/// Whether a graph, or a body in it, has a node of that operator.
bool uses(const Graph& top, std::string_view op);

/// What a rule sees of one graph, and how it writes nodes in place of one.
class Rewriter {
 public:
  /// Returns whether it wrote the node's outputs anew. If not, what it wrote is pruned.
  using Rule = std::function<bool(const Node&, Rewriter&)>;

  /// Tries a rule on each node of a sorted model and its branches. Returns how often it applied.
  static size_t apply(Model& model, const Rule& rule);

  // These see the graph as it was before the rule.
  const SymbolicShapes& shapes() const { return *shapes_; }
  const Graph& graph() const { return *graph_; }
  const Wiring& wiring() const { return wiring_; }
  Sizes sizes_of(const std::string& value) const { return shapes_->of(value).sizes(); }
  /// Null unless a standard operator of that name, in this graph, gives the value.
  const Node* producer(const std::string& value, std::string_view op) const;
  /// The input of the Transpose that gives the value; empty unless there is one with that order.
  std::string transposed(const std::string& value, const Shape& order) const;
  /// Of a float constant with one element.
  std::optional<float> number(const std::string& value) const;

  /// Returns the node's output.
  std::string step(const std::string& op, std::vector<std::string> inputs,
                   Attributes attributes = {});
  void write(Node node);
  std::string constant(Tensor value);
  std::string fresh() { return namer_->fresh(text("f{}", namer_->size())); }
  std::string fresh(const std::string& wanted) { return namer_->fresh(wanted); }
  /// The new graph so far.
  std::span<const Node> written() const { return nodes_; }
  /// A vector of sizes, computed from where each first appears.
  std::string vector_of(const Sizes& sizes);
  std::string scalar_of(const Size& size);
  std::string reshape(const std::string& value, const Sizes& shape) {
    return step("Reshape", {value, vector_of(shape)});
  }
  std::string transpose(const std::string& value, const Shape& order) {
    return step("Transpose", {value}, {{"perm", order}});
  }
  /// Makes `value` the output of `node`. Returns true, for a rule to return.
  bool replace(const Node& node, const std::string& value);
  /// Removes another node, whose outputs a new one gives. False if that was done already.
  bool remove(const Node& node) { return removed_.insert(node.name).second; }

 private:
  Rewriter(const Graph& graph, const SymbolicShapes& shapes, Namer& namer)
      : graph_(&graph), wiring_(graph), shapes_(&shapes), namer_(&namer) {}
  static size_t apply(Graph& graph, int64_t opset, const SymbolicShapes* outer, Namer& namer,
                      const Rule& rule);
  std::string computed(const Size& size);

  const Graph* graph_;
  Wiring wiring_;
  const SymbolicShapes* shapes_;
  Namer* namer_;
  std::vector<Node> nodes_;
  std::map<std::string, Tensor> constants_;
  std::set<std::string> removed_;
  std::map<Sizes, std::string> vectors_;
};

}  // namespace onnxtune::graph
