// ONNX Runtime joins a norm with the sum before it only if it can tell that the terms have one
// shape, and if nothing else reads the sum. In most transformers, the next block does.

#include "graph/rewrite/fusion_rules.h"
#include "graph/rewrite/norm_pattern.h"

namespace onnxtune::graph {

bool fuse_norm(const Node& node, Rewriter& graph) {
  const std::optional<Norm> norm = match_norm(node, graph);
  const Node* skip = norm ? graph.producer(norm->input, "Add") : nullptr;
  if (!norm || !skip) return false;
  const Sizes sizes = graph.sizes_of(norm->input);
  if (sizes.size() != 3 || graph.shapes().of(norm->input).type != DataType::kFloat) return false;
  Node kernel{
      .op = norm->is_centred ? "SkipLayerNormalization" : "SkipSimplifiedLayerNormalization",
      .inputs = skip->inputs,
      .outputs = {node.outputs[0], "", "", norm->input},
      .attributes = {{"epsilon", norm->epsilon}},
      .domain = kRuntimeDomain};
  for (const std::string& term : skip->inputs) {
    if (graph.shapes().constant(term) || graph.sizes_of(term) != sizes) return false;
  }
  for (const std::string& vector : {norm->gain, norm->offset}) {
    if (vector.empty()) continue;
    if (!graph.shapes().constant(vector) || graph.sizes_of(vector) != Sizes{sizes[2]}) return false;
    kernel.inputs.push_back(vector);
  }
  if (!graph.remove(*skip)) return false;
  graph.write(std::move(kernel));
  return true;
}

}  // namespace onnxtune::graph
