#include "graph/rewrite/integer_passes.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// The inputs that read the constant vectors which, multiplied by one of `size`, would multiply
/// `value` by it. Empty if there are none.
std::vector<std::string*> scaling_constants(const std::string& value, size_t size, Graph& graph,
                                            const Wiring& wiring) {
  const std::optional<size_t> index = wiring.producer(value);
  if (!index || !wiring.only_reader(value) || graph.nodes[*index].outputs[0] != value) return {};
  Node& node = graph.nodes[*index];
  const auto is_vector = [&](const std::string& name) {
    const Tensor* constant = graph.constant(name);
    return constant && constant->type() == DataType::kFloat && constant->rank() == 1 &&
           constant->size() == size;
  };
  std::vector<std::string*> found;
  const bool has_skip = node.named({"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"});
  if (has_skip || node.is("LayerNormalization")) {
    const size_t gain = has_skip ? 2 : 1;
    for (size_t slot = gain; slot < node.inputs.size(); ++slot) {
      if (slot > gain + 1 || !is_vector(node.inputs[slot])) return {};
      found.push_back(&node.inputs[slot]);
    }
    // In the RMS form, what follows the gain is added before the norm.
    return node.op.contains("Simplified") && found.size() > 1 ? decltype(found)() : found;
  }
  // Attention mixes tokens, and not channels. A cache would show the scaled values.
  if (node.op == "MultiHeadAttention" && node.outputs.size() == 1 && node.inputs.size() <= 6 &&
      node.input(3).empty())
    return scaling_constants(node.input(2), size, graph, wiring);
  if (!node.is("Add") && !node.is("Mul")) return {};
  for (size_t slot = 0; slot < 2 && found.empty(); ++slot) {
    if (node.is("Mul") && is_vector(node.inputs[slot])) return {&node.inputs[slot]};
    if (node.is("Add") && !is_vector(node.inputs[1 - slot])) continue;
    found = scaling_constants(node.inputs[slot], size, graph, wiring);
    if (node.is("Add") && !found.empty()) found.push_back(&node.inputs[1 - slot]);
  }
  return found;
}

}  // namespace

void fold_scales(Graph& top) {
  Namer namer(top);
  edit_each_graph(top, [&](Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    for (Node& node : graph.nodes) {
      const Tensor* vector = node.is("Mul") ? graph.constant(node.input(1)) : nullptr;
      if (!vector || vector->type() != DataType::kFloat || vector->rank() != 1) continue;
      const std::vector<std::string*> constants =
          scaling_constants(node.input(0), vector->size(), graph, wiring);
      for (std::string* name : constants) {
        std::vector<float> scaled(vector->size());
        std::ranges::transform(graph.constants.at(*name).values<float>(), vector->values<float>(),
                               scaled.begin(), std::multiplies());
        *name = namer.fresh(*name);
        graph.constants[*name] = vector_tensor(std::move(scaled));
      }
      if (!constants.empty()) node = {node.name, "Identity", {node.input(0)}, node.outputs};
    }
  });
  remove_no_ops(top);
  prune(top);
}

}  // namespace onnxtune::graph
