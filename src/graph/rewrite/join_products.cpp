#include "graph/rewrite/integer_passes.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// Cast(MatMulInteger(input, codes, zero point)) x (the input's scale x scales) + bias.
struct IntegerProduct {
  Node* product;
  Node* last;
  std::string input_scale;
  Tensor codes;
  Tensor scales;
  Tensor bias;  ///< Undefined for none.
};

std::optional<IntegerProduct> match_product(Node& node, Graph& graph, const Wiring& wiring) {
  const auto next = [&](const Node* from, std::string_view op) -> Node* {
    const std::optional<size_t> reader = from ? wiring.only_reader(from->outputs[0]) : std::nullopt;
    return reader && graph.nodes[*reader].is(op) ? &graph.nodes[*reader] : nullptr;
  };
  const Tensor* codes = node.is("MatMulInteger") ? graph.constant(node.input(1)) : nullptr;
  // Codes that other nodes read too would be stored once more.
  if (!codes || codes->type() != DataType::kInt8 || codes->rank() != 2 || node.inputs.size() != 3 ||
      !wiring.only_reader(node.input(1)))
    return std::nullopt;
  const auto by_channel = [&](const std::string& name) {
    const Tensor* vector = graph.constant(name);
    return vector && vector->shape() == Shape{codes->shape()[1]} ? *vector : Tensor();
  };
  Node* scaled = next(next(&node, "Cast"), "Mul");
  const std::optional<size_t> scale = scaled ? wiring.producer(scaled->input(1)) : std::nullopt;
  if (!scale || !graph.nodes[*scale].is("Mul")) return std::nullopt;
  IntegerProduct found{&node, scaled, graph.nodes[*scale].input(0), *codes,
                       by_channel(graph.nodes[*scale].input(1))};
  if (Node* sum = next(scaled, "Add")) {
    found.bias = by_channel(sum->input(sum->input(0) == scaled->outputs[0] ? 1 : 0));
    if (found.bias.defined()) found.last = sum;
  }
  return found.scales.defined() ? std::optional(found) : std::nullopt;
}

/// Returns the nodes that take the products' place.
std::vector<Node> joined(std::span<const IntegerProduct> products, Graph& graph, Namer& namer) {
  std::vector<int8_t> codes;
  const size_t depth = products.front().codes.dim(0);
  for (size_t row = 0; row < depth; ++row) {
    for (const IntegerProduct& one : products)
      codes.append_range(
          one.codes.values<int8_t>().subspan(row * one.codes.dim(1), one.codes.dim(1)));
  }
  std::vector<float> scales;
  std::vector<float> bias;
  Shape widths;
  std::vector<std::string> results;
  for (const IntegerProduct& one : products) {
    scales.append_range(one.scales.values<float>());
    if (one.bias.defined()) bias.append_range(one.bias.values<float>());
    bias.resize(scales.size());
    widths.push_back(one.codes.shape()[1]);
    results.push_back(std::exchange(one.last->outputs[0], namer.fresh("unused")));
  }
  const std::string name = std::exchange(products.front().product->name, namer.fresh("unused"));
  const auto constant = [&](Tensor value) {
    return graph.constants.emplace(namer.fresh(name + ".j"), std::move(value)).first->first;
  };
  std::vector<Node> nodes;
  const auto step = [&](const char* op, std::vector<std::string> inputs) {
    const std::string result = namer.fresh(text("j{}", namer.size()));
    nodes.push_back({result, op, std::move(inputs), {result}});
    return result;
  };
  std::vector<std::string> operands = products.front().product->inputs;
  operands[1] = constant({{static_cast<int64_t>(depth), std::ssize(scales)}, std::move(codes)});
  std::string value = step("Cast", {step("MatMulInteger", std::move(operands))});
  nodes.front().name = name;
  nodes.back().attributes["to"] = int64_t{std::to_underlying(DataType::kFloat)};
  value = step("Mul", {value, step("Mul", {products.front().input_scale,
                                           constant(vector_tensor(std::move(scales)))})});
  if (std::ranges::any_of(products, &Tensor::defined, &IntegerProduct::bias))
    value = step("Add", {value, constant(vector_tensor(std::move(bias)))});
  step("Split", {value, constant(vector_tensor(std::move(widths)))});
  nodes.back().outputs = std::move(results);
  nodes.back().attributes["axis"] = int64_t{-1};
  return nodes;
}

}  // namespace

void join_products(Graph& top) {
  Namer namer(top);
  edit_each_graph(top, [&](Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    std::map<std::array<std::string, 3>, std::vector<IntegerProduct>> by_input;
    for (Node& node : graph.nodes) {
      if (const std::optional<IntegerProduct> found = match_product(node, graph, wiring))
        by_input[{node.input(0), node.input(2), found->input_scale}].push_back(*found);
    }
    std::vector<Node> added;
    for (const auto& [input, products] : by_input) {
      if (products.size() > 1) added.append_range(joined(products, graph, namer));
    }
    graph.nodes.append_range(added);
  });
  sort_nodes(top);
  prune(top);
}

bool has_products_to_join(const Graph& top) {
  bool found = false;
  for_each_graph(top, [&](const Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    std::set<std::string> inputs;
    for (const Node& node : graph.nodes) {
      if (node.is("MatMul") && graph.constant(node.input(1)) && wiring.only_reader(node.input(1)))
        found = found || !inputs.insert(node.input(0)).second;
    }
  });
  return found;
}

}  // namespace onnxtune::graph
