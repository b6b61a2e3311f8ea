#include "quant/learnt_codes.h"

#include "engine/engine.h"
#include "graph/rewrite/passes.h"
#include "quant/operators.h"

namespace onnxtune::quant {
namespace {

/// Undefined unless all that the QuantizeLinear reads is constant.
Tensor quantized_by(const WeightUse& use, const graph::Model& model) {
  graph::Model alone{.ir_version = model.ir_version, .opsets = model.opsets};
  alone.graph.nodes = {use.node};
  alone.graph.outputs = {{.name = use.node.outputs.at(0)}};
  for_each_graph(model.graph, [&](const graph::Graph& graph, const std::string& scope) {
    if (!use.path.starts_with(scope)) return;
    for (const std::string& input : use.node.inputs) {
      if (const Tensor* constant = graph.constant(input)) alone.graph.constants[input] = *constant;
      if (graph.opaque_constants.contains(input))
        alone.graph.opaque_constants[input] = graph.opaque_constants.at(input);
    }
  });
  try {
    return engine::stock_engine()->load(alone, 1)->run({}).front().detached();
  } catch (const EngineError&) {
    return {};
  }
}

}  // namespace

Tensor learnt_codes(const Layer& layer, const graph::Model& model) {
  if (!std::ranges::all_of(layer.uses, &WeightUse::quantizes)) return {};
  Tensor codes = quantized_by(layer.uses.front(), model);
  for (const WeightUse& use : std::span(layer.uses).subspan(1)) {
    const Tensor other = quantized_by(use, model);
    if (other.type() != codes.type() || other.bytes() != codes.bytes()) return {};
  }
  return codes;
}

std::optional<std::pair<const graph::Node*, size_t>> dequantized_reader(const Layer& layer,
                                                                        const Network& network) {
  if (layer.uses.front().in_body) return std::nullopt;
  std::string value = layer.uses.front().node.outputs.at(0);
  while (!network.wiring.readers(value).empty()) {
    const graph::Node& node = network.model.graph.nodes[network.wiring.readers(value).front()];
    const size_t slot = std::ranges::find(node.inputs, value) - node.inputs.begin();
    if (!node.named({"Cast", "Clip", "DequantizeLinear", "Transpose"})) return {{&node, slot}};
    value = node.outputs.at(0);
  }
  return std::nullopt;
}

bool follows_trained_layer(const std::string& value, const Network& network) {
  const auto producer = network.wiring.producer(value);
  if (!producer) return false;
  const graph::Node& node = network.model.graph.nodes[*producer];
  const Role role = traits_of(node).role;
  if (role == Role::kClamp || role == Role::kMove)
    return follows_trained_layer(node.input(0), network);
  return role == Role::kLayer && std::ranges::any_of(network.layers, [&](const Layer& layer) {
           if (!layer.learnt.defined()) return false;
           const auto reader = dequantized_reader(layer, network);
           return reader && reader->first == &node;
         });
}

void store_learnt_codes(graph::Graph& graph, const Network& network, const Plan& plan) {
  std::vector<const Layer*> stored;
  std::set<std::string> quantizers;
  for (size_t i = 0; i < plan.size(); ++i) {
    const Layer& layer = network.layers[i];
    if (plan[i] == Format::kFp32 || !layer.learnt.defined()) continue;
    stored.push_back(&layer);
    for (const WeightUse& use : layer.uses) quantizers.insert(use.path);
  }
  if (stored.empty()) return;
  edit_each_graph(graph, [&](graph::Graph& part, const std::string& scope) {
    for (const Layer* layer : stored) {
      if (layer->scope == scope) part.constants[layer->weight_name] = layer->learnt;
    }
    for (graph::Node& node : part.nodes) {
      if (quantizers.contains(scope + node.name))
        node = {node.name, "Identity", {node.input(0)}, node.outputs};
    }
  });
  remove_no_ops(graph);
}

}  // namespace onnxtune::quant
