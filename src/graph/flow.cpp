#include "graph/flow.h"

namespace onnxtune::graph {

Flow::Flow(const Graph& graph) {
  for_each_graph(graph, [&](const Graph& part, const std::string&) {
    for (const ValueInfo& input : part.inputs) values_[input.name] = Dependence::kSamples;
    for (const Node& node : part.nodes) {
      const Dependence dependence = of(node);
      for (const std::string& output : node.outputs) {
        if (!output.empty()) values_[output] = dependence;
      }
    }
  });
}

Dependence Flow::of(const std::string& value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? Dependence::kConstants : found->second;
}

Dependence Flow::of(const Node& node) const {
  if (node.op.starts_with("Random")) return Dependence::kSamples;
  Dependence most = Dependence::kConstants;
  for (const std::string& value : reads(node)) most = std::max(most, of(value));
  return node.named({"Shape", "Size"}) ? std::min(most, Dependence::kShapes) : most;
}

bool has_data_dependent_shapes(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return !node.bodies.empty() ||
           node.named({"NonZero", "NonMaxSuppression", "Unique", "Compress"});
  });
}

bool is_quantized(const Node& node) {
  return node.op.contains("QuantizeLinear") || node.op.contains("DequantizeLinear") ||
         node.op.starts_with("QLinear") || node.op.contains("Integer") ||
         node.named({"MatMulNBits", "QGemm", "QAttention"});
}

}  // namespace onnxtune::graph
