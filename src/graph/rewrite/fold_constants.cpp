#include <array>
#include <ranges>

#include "graph/flow.h"
#include "graph/rewrite/passes.h"
#include "graph/wiring.h"

namespace onnxtune::graph {
namespace {

/// A result may outgrow the constants that it replaces by this much.
constexpr size_t kFreeBytes = 1024;

bool may_fold(const Node& node) {
  // Random, or able to make gigabytes from a few numbers, or part of a quantized model.
  constexpr std::array<std::string_view, 13> kNever{"RandomNormal",    "RandomNormalLike",
                                                    "RandomUniform",   "RandomUniformLike",
                                                    "Multinomial",     "Bernoulli",
                                                    "Dropout",         "ConstantOfShape",
                                                    "Expand",          "Tile",
                                                    "Range",           "QuantizeLinear",
                                                    "DequantizeLinear"};
  return node.domain.empty() && node.bodies.empty() && !node.inputs.empty() &&
         !std::ranges::contains(kNever, node.op);
}

/// A model of this node alone; nothing unless it reads only constants.
std::optional<Model> alone(const Node& node, const Graph& graph, const Model& model) {
  Model single{.ir_version = model.ir_version, .opsets = {{"", model.opset()}}};
  for (const std::string& input : reads(node)) {
    const Tensor* value = graph.constant(input);
    if (!value) return std::nullopt;
    single.graph.constants[input] = *value;
  }
  for (const std::string& output : node.outputs) {
    if (!output.empty()) single.graph.outputs.push_back({.name = output});
  }
  single.graph.nodes.push_back(node);
  return single;
}

/// The bytes that folding frees. A constant that something else reads must stay.
size_t freed_bytes(const Node& node, const Graph& single, const Wiring& wiring) {
  size_t bytes = 0;
  for (const auto& [name, tensor] : single.constants) {
    // Weights stored as halves are widened, so that they can take any format.
    const size_t weight =
        node.is("Cast") && is_floating(tensor.type()) && element_size(tensor.type()) == 2 ? 2 : 1;
    if (wiring.only_reader(name)) bytes += tensor.bytes().size() * weight;
  }
  return bytes;
}

/// The constant scales and zero points of QuantizeLinear nodes, and all that they come from.
std::unordered_set<std::string> scale_sources(const Graph& graph) {
  const Flow flow(graph);
  std::unordered_set<std::string> values;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (node.is("QuantizeLinear") && flow.of(node) == Dependence::kConstants)
      values.insert({node.input(1), node.input(2)});
    const auto is_source = [&](const std::string& value) {
      return !value.empty() && values.contains(value);
    };
    if (std::ranges::any_of(node.outputs, is_source)) values.insert_range(node.inputs);
  }
  return values;
}

enum class Growth : uint8_t { kRefused, kAllowed };

bool fold(const Node& node, Graph& graph, const Wiring& wiring, const Model& model,
          const Evaluate& evaluate, Growth growth) {
  const auto is_output = [&](const std::string& value) { return wiring.is_output(value); };
  if (!may_fold(node) || std::ranges::any_of(node.outputs, is_output)) return false;
  const std::optional<Model> single = alone(node, graph, model);
  if (!single) return false;
  const std::optional<Tensors> results = evaluate(*single);
  if (!results || !std::ranges::all_of(*results, &Tensor::is_plain)) return false;

  size_t bytes = 0;
  for (const Tensor& result : *results) bytes += result.bytes().size();
  if (growth == Growth::kRefused && bytes > freed_bytes(node, single->graph, wiring) + kFreeBytes)
    return false;

  for (size_t i = 0; i < results->size(); ++i) {
    graph.constants[single->graph.outputs[i].name] = (*results)[i].detached();
  }
  return true;
}

}  // namespace

void fold_constants(Model& model, const Evaluate& evaluate) {
  edit_each_graph(model.graph, [&](Graph& graph, const std::string&) {
    const Wiring wiring(graph);
    // A scale that is computed from its weight, as max(abs(w)), has large steps and a small result.
    const std::unordered_set<std::string> scales = scale_sources(graph);
    std::erase_if(graph.nodes, [&](const Node& node) {
      const bool for_scale = !node.outputs.empty() && scales.contains(node.outputs[0]);
      return fold(node, graph, wiring, model, evaluate,
                  for_scale ? Growth::kAllowed : Growth::kRefused);
    });
  });
}

}  // namespace onnxtune::graph
