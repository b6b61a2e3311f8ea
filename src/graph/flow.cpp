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

void refuse_quantized(const Graph& graph) {
  for_each_graph(graph, [](const Graph& part, const std::string&) {
    const auto found = std::ranges::find_if(part.nodes, is_quantized);
    if (found == part.nodes.end()) return;
    throw input_error("is already quantized ('{}' is a {}); start from the float model",
                      found->name, found->op);
  });
}

bool quantizes_constants(const Graph& graph) {
  const Flow flow(graph);
  bool found = false;
  for_each_graph(graph, [&](const Graph& part, const std::string&) {
    found =
        found || std::ranges::any_of(part.nodes, [&](const Node& node) {
          return node.op == "QuantizeLinear" && flow.of(node.input(0)) == Dependence::kConstants;
        });
  });
  return found;
}

}  // namespace onnxtune::graph
