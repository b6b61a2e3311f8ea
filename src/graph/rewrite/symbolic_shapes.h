#pragma once

#include <memory>
#include <unordered_map>

#include "graph/graph.h"
#include "graph/rewrite/size.h"

namespace onnxtune::graph {

/// What is known of a value, whatever the inputs.
struct Known {
  DataType type = DataType::kUndefined;
  std::optional<Sizes> shape;
  std::optional<Sizes> elements;  ///< Of a short vector, or a scalar, that is computed from shapes.

  /// Empty if the rank is not known.
  Sizes sizes() const { return shape.value_or(Sizes()); }
};

/// An axis of a value, or without one its only element; or else what several sizes broadcast to.
struct Symbol {
  std::string value;
  std::optional<size_t> axis;
  std::set<Size> broadcast;
  std::string declared;  ///< The name that an input gives it.
};

/// Shape inference that follows arithmetic on shapes, so that it can tell when two sizes are equal.
/// libonnx gives the rules of single operators, but forgets which unknown size is which.
class SymbolicShapes {
 public:
  /// Of a sorted graph. For a body, `outer` is that of the graph around it. Both must outlive this.
  SymbolicShapes(const Graph& graph, int64_t opset, const SymbolicShapes* outer);

  const Known& of(const std::string& value) const;
  /// Of this graph or one around it; null for any other value.
  const Tensor* constant(const std::string& value) const;
  const Symbol& symbol(size_t index) const { return symbols_->at(index); }

 private:
  void add_input(const ValueInfo& input, const std::set<std::string>& caches);
  void add_node(const Node& node);
  std::vector<Known> by_operator(const Node& node);
  /// The axes of the first output that are known better than by_operator() knows them.
  std::map<size_t, Size> refined(const Node& node, size_t rank);
  std::optional<Sizes> elements_of(const Node& node);
  Size new_symbol(Symbol symbol);
  Size broadcast(const Size& first, const Size& second);
  Sizes broadcast(Sizes first, Sizes second);

  const Graph* graph_;
  int64_t opset_;
  const SymbolicShapes* outer_;
  std::shared_ptr<std::vector<Symbol>> symbols_;
  std::unordered_map<std::string, Known> values_;
};

/// The numbers of a short constant of int64; empty for any other value.
Shape integers_of(const SymbolicShapes& shapes, const std::string& value);
/// Whether a Slice of one axis is known to take every element between its bounds.
bool has_unit_step(const SymbolicShapes& shapes, const Node& slice);

}  // namespace onnxtune::graph
