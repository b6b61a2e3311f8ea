#pragma once

#include <string>
#include <unordered_map>

#include "graph/graph.h"

namespace onnxtune::graph {

/// What a value depends on; each includes those before it.
enum class Dependence : std::uint8_t { kConstants, kShapes, kSamples };

/// Tells activations from weights and from arithmetic on shapes, in a sorted graph and its bodies.
class Flow {
 public:
  explicit Flow(const Graph& graph);

  Dependence of(const std::string& value) const;
  Dependence of(const Node& node) const;
  bool is_activation(const std::string& value) const { return of(value) == Dependence::kSamples; }

 private:
  std::unordered_map<std::string, Dependence> values_;
};

/// Whether inputs of one shape may still give inner values of several.
bool has_data_dependent_shapes(const Graph& graph);

/// Whether a node makes or reads quantized values.
bool is_quantized(const Node& node);
/// Throws InputError, naming the first such node at any depth, if there is one.
void refuse_quantized(const Graph& graph);

/// Whether a QuantizeLinear reads a constant, as after quantization-aware training.
bool quantizes_constants(const Graph& graph);

}  // namespace onnxtune::graph
