// Exporters compute each Reshape's target anew in every layer. In decoding, those nodes take a
// third of the time.

#include "graph/rewrite/fusion_rules.h"

namespace onnxtune::graph {
namespace {

/// Copies sizes from the data where it can, so that the target is a constant.
bool simplify_reshape(const Node& node, Rewriter& graph) {
  const Sizes asked = graph.shapes().of(node.input(1)).elements.value_or(Sizes());
  const Sizes result = graph.sizes_of(node.outputs[0]);
  if (asked.empty() || asked.size() != result.size() || std::ranges::contains(result, 0))
    return false;
  std::string data = node.input(0);
  while (const Node* before = graph.producer(data, "Reshape")) data = before->input(0);
  const Sizes given = graph.sizes_of(data);
  if (given == result) return graph.replace(node, data);

  Sizes target = result;
  for (size_t i = 0; i < target.size(); ++i) {
    if (target[i].number()) continue;
    if (asked[i] == -1) target[i] = -1;
    if (i < given.size() && given[i] == result[i]) target[i] = 0;
  }
  // A size that is computed may turn out to be 0, which must not then mean a copy.
  const auto is_computed = [](const Size& size) { return !size.number(); };
  if (node.attribute<int64_t>("allowzero", 0) != 0 && std::ranges::any_of(target, is_computed)) {
    graph.write(
        {node.name, "Reshape", {data, graph.vector_of(asked)}, node.outputs, node.attributes});
    return true;
  }
  graph.write({node.name, "Reshape", {data, graph.vector_of(target)}, node.outputs});
  return true;
}

/// Before opset 13, Softmax saw its input as a matrix, and converting a model writes that out.
bool unflatten_softmax(const Node& reshape, Rewriter& graph) {
  const Node* softmax = graph.producer(reshape.input(0), "Softmax");
  const Node* flatten = softmax ? graph.producer(softmax->input(0), "Flatten") : nullptr;
  if (!flatten || softmax->attribute<int64_t>("axis", -1) % 2 == 0) return false;
  const Sizes sizes = graph.sizes_of(flatten->input(0));
  const auto axis = flatten->attribute<int64_t>("axis", 1);
  return !sizes.empty() && (axis == -1 || axis == std::ssize(sizes) - 1) &&
         graph.shapes().of(reshape.input(1)).elements == sizes &&
         graph.replace(reshape, graph.step("Softmax", {flatten->input(0)}));
}

}  // namespace

bool simplify_shapes(const Node& node, Rewriter& graph) {
  if (node.op == "Min") return false;  // Its result is where a size first appears.
  const Known& input = graph.shapes().of(node.input(0));
  const Known& result = graph.shapes().of(node.outputs[0]);
  if (result.elements && !result.elements->empty() && result.type == DataType::kInt64)
    return graph.replace(node, result.sizes().empty() ? graph.scalar_of(result.elements->front())
                                                      : graph.vector_of(*result.elements));
  const bool is_same = result.shape && result.shape == input.shape && result.type == input.type;
  if (is_same && node.named({"Cast", "Expand"})) return graph.replace(node, node.input(0));
  return node.op == "Reshape" && (unflatten_softmax(node, graph) || simplify_reshape(node, graph));
}

}  // namespace onnxtune::graph
