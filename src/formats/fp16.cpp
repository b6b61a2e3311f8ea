#include <algorithm>

#include "formats/half_weights.h"
#include "formats/lower.h"
#include "quant/device.h"
#include "quant/regions.h"

namespace onnxtune::formats {
namespace {

/// Spreads from the fp16 layers along float tensors, through safe nodes that no other format has.
std::map<std::string, const HalfSlots*> half_region(const quant::Network& network,
                                                    const HalfNodes& half_nodes,
                                                    const quant::Plan& plan) {
  const std::vector<graph::Node>& nodes = network.model.graph.nodes;
  std::vector<bool> closed = find_regions(network, plan).integer;
  std::vector<size_t> open;
  for (size_t i = 0; i < plan.size(); ++i) {
    for (const size_t reader : network.wiring.readers(network.layers[i].weight_name)) {
      if (plan[i] == Format::kFp16) {
        open.push_back(reader);
      } else {
        closed[reader] = true;
      }
    }
  }
  std::map<std::string, const HalfSlots*> region;
  while (!open.empty()) {
    const size_t index = open.back();
    open.pop_back();
    const auto safe = half_nodes.find(index);
    if (closed[index] || safe == half_nodes.end() || quant::refuses_half(network, index)) continue;
    closed[index] = true;
    region[nodes[index].name] = &safe->second;
    for (const size_t slot : safe->second.inputs) {
      if (const auto producer = network.wiring.producer(nodes[index].inputs[slot]))
        open.push_back(*producer);
    }
    for (const size_t slot : safe->second.outputs) {
      std::ranges::copy(network.wiring.readers(nodes[index].outputs[slot]),
                        std::back_inserter(open));
    }
  }
  return region;
}

/// Puts the fp16 layers, and the safe nodes connected to them, in half precision.
void lower_half(Lowering& work) {
  if (!std::ranges::contains(work.plan, Format::kFp16)) return;
  const auto region = half_region(work.network, work.encodings.half_nodes, work.plan);
  graph::Graph& graph = work.model.graph;
  quant::Writer writer(graph, work.namer);
  std::map<std::string, std::string> halves;
  for (const auto& [layer, codes] : work.codes) {
    if (work.plan[layer] == Format::kFp16) halves[work.network.layers[layer].weight_name] = codes;
  }
  const auto half_form = [&](const std::string& value) {
    std::string& half = halves[value];
    if (!half.empty()) return half;
    const Tensor* constant = graph.constant(value);
    return half = constant ? writer.constant(value + ".h", convert(*constant, DataType::kHalf))
                           : writer.cast(value, DataType::kHalf);
  };

  for (const graph::Node& node : graph.nodes) {
    const auto found = region.find(node.name);
    if (found == region.end()) {
      writer.copy(node);
      continue;
    }
    graph::Node half = node;
    for (const size_t slot : found->second->inputs)
      half.inputs[slot] = half_form(node.inputs[slot]);
    for (const size_t slot : found->second->outputs) {
      half.outputs[slot] = halves[node.outputs[slot]] = writer.fresh(node.outputs[slot] + ".h");
    }
    writer.copy(half);
    // Those that no float node reads are pruned.
    for (const size_t slot : found->second->outputs) {
      writer.cast(half.outputs[slot], node.outputs[slot], DataType::kFloat);
    }
  }
  writer.finish();
}

struct Fp16 : HalfWeights {
  Fp16() : HalfWeights({"fp16", 16, Arithmetic::kHalf}) {}

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override {
    // Half precision would spread to the QuantizeLinear nodes, and round their scales.
    if (std::ranges::any_of(network.layers, &quant::Layer::is_fake_quantized))
      return "the model was trained with scales in float32";
    const std::string obstacle = HalfWeights::refuses(layer, network);
    return obstacle.empty() && layer.in_body ? "it is inside a branch or a loop" : obstacle;
  }

  std::string is_dominated(const quant::Layer& /*layer*/, std::span<const Format> choices,
                           SearchAim /*aim*/) const override {
    return std::ranges::contains(choices, Format::kW16) ? "w16 is as small, and no slower on a CPU"
                                                        : "";
  }

  void lower_graph(Lowering& work) const override { lower_half(work); }
};

const Schemes::Add<Fp16> fp16_scheme(Format::kFp16);

}  // namespace
}  // namespace onnxtune::formats
