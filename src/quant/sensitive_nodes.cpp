#include "quant/sensitive_nodes.h"

#include <algorithm>

#include "quant/operators.h"

namespace onnxtune::quant {
namespace {

/// Halves lose digits below this.
constexpr float kLeastNormalHalf = 6.1e-5F;

/// Marks the producers of a node's inputs, from `first` to before `end`. Layers end the chain.
void mark_sources(const Network& network, const graph::Node& node, size_t first, size_t end,
                  std::vector<bool>& marks) {
  for (size_t slot = first; slot < std::min(end, node.inputs.size()); ++slot) {
    const auto producer = network.wiring.producer(node.inputs[slot]);
    if (producer && traits_of(network.model.graph.nodes[*producer]).role != Role::kLayer)
      marks[*producer] = true;
  }
}

bool scales_by_tiny_constant(const graph::Node& node, const graph::Graph& graph) {
  const auto is_tiny = [](float value) { return value != 0 && std::abs(value) < kLeastNormalHalf; };
  return node.named({"Mul", "Div"}) &&
         std::ranges::any_of(node.inputs, [&](const std::string& input) {
           const Tensor* constant = graph.constant(input);
           return constant && constant->type() == DataType::kFloat &&
                  std::ranges::any_of(constant->values<float>(), is_tiny);
         });
}

bool is_steep(const graph::Node& node, const graph::Graph& graph) {
  const Tensor* power = node.is("Pow") ? graph.constant(node.input(1)) : nullptr;
  const bool mild_power =
      power && power->size() == 1 && convert(*power, DataType::kFloat).values<float>()[0] >= 1;
  return node.named({"Log", "Sqrt", "Reciprocal", "Pow"}) && !mild_power;
}

bool divides_by_tensor(const graph::Node& node, const graph::Graph& graph) {
  return node.is("Div") && !graph.constant(node.input(1));
}

void mark_input_arithmetic(const graph::Graph& graph, std::vector<bool>& marks) {
  std::set<std::string> raw(std::from_range, value_names(graph.inputs));
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const graph::Node& node = graph.nodes[index];
    const auto is_raw = [&](const std::string& value) { return raw.contains(value); };
    const auto is_constant = [&](const std::string& value) {
      return graph.constant(value) != nullptr;
    };
    const bool standardises =
        node.named({"Add", "Sub", "Mul", "Div"}) && std::ranges::any_of(node.inputs, is_constant);
    const bool moves = traits_of(node).role == Role::kMove || node.named({"Cast", "Concat"});
    if (!std::ranges::any_of(node.inputs, is_raw) || !(standardises || moves)) continue;
    raw.insert_range(node.outputs);
    marks[index] = marks[index] || standardises;
  }
}

}  // namespace

std::vector<bool> index_nodes(const Network& network) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  std::vector<bool> exact(nodes.size());
  for (size_t index = nodes.size(); index-- > 0;) {
    const graph::Node& node = nodes[index];
    if (node.named({"Shape", "Size", "ArgMax", "TopK"})) continue;
    const auto target = static_cast<DataType>(node.attribute<int64_t>("to", 1));
    if (exact[index] || (node.is("Cast") && !is_floating(target)) ||
        node.named({"Range", "Equal"})) {
      mark_sources(network, node, 0, SIZE_MAX, exact);
    } else if (node.named({"Resize", "Upsample"})) {
      mark_sources(network, node, 1, SIZE_MAX, exact);
    }
  }
  return exact;
}

std::vector<bool> small_value_nodes(const Network& network) {
  const graph::Graph& graph = network.model.graph;
  std::vector<bool> operands(graph.nodes.size());
  std::vector<bool> marks(graph.nodes.size());
  mark_input_arithmetic(graph, operands);
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const graph::Node& node = graph.nodes[index];
    const bool steep = is_steep(node, graph);
    const bool divides = divides_by_tensor(node, graph);
    marks[index] = operands[index] || steep || divides || scales_by_tiny_constant(node, graph);
    if (node.named({"Shape", "Size"})) continue;
    if (operands[index] || steep) mark_sources(network, node, 0, SIZE_MAX, operands);
    if (divides) mark_sources(network, node, 1, 2, operands);
  }
  return marks;
}

std::vector<bool> steep_nodes(const Network& network) {
  const graph::Graph& graph = network.model.graph;
  std::vector<bool> marks(graph.nodes.size());
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const graph::Node& node = graph.nodes[index];
    const bool ends_chain = node.named({"Pow", "Mul", "Exp", "Softmax", "Sigmoid", "ReduceL1",
                                        "ReduceL2", "ReduceSumSquare", "Cast", "Shape", "Size"});
    const bool steep = is_steep(node, graph);
    const bool divides = divides_by_tensor(node, graph);
    if (steep || (marks[index] && !ends_chain)) mark_sources(network, node, 0, SIZE_MAX, marks);
    if (divides) mark_sources(network, node, 1, 2, marks);
    marks[index] = marks[index] || steep || divides;
  }
  return marks;
}

std::vector<bool> mask_nodes(const Network& network) {
  const graph::Graph& graph = network.model.graph;
  const auto holds_mask = [](const Tensor* constant) {
    // Older transformers mask with -10,000.
    const auto is_huge = [](float value) { return value <= -1e4F || !(value < 1e15F); };
    return constant && constant->type() == DataType::kFloat &&
           std::ranges::any_of(constant->values<float>(), is_huge);
  };
  std::unordered_set<std::string> huge;
  std::vector<bool> marks(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const graph::Node& node = graph.nodes[index];
    if (traits_of(node).role == Role::kLayer) continue;
    marks[index] = std::ranges::any_of(node.inputs, [&](const std::string& input) {
      return huge.contains(input) || (!node.is("Clip") && holds_mask(graph.constant(input)));
    });
    if (marks[index] && !node.named({"Softmax", "Sigmoid", "Tanh", "Exp", "Shape", "Size"}) &&
        !node.op.contains("Max"))
      huge.insert_range(node.outputs);
  }
  return marks;
}

}  // namespace onnxtune::quant
