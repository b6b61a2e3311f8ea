#include "formats/fusion.h"

#include "formats/lower.h"
#include "quant/operators.h"
#include "quant/regions.h"
#include "target/barriers.h"

namespace onnxtune::formats {

std::vector<size_t> unfused_layers(const quant::Network& network, const Encodings& encodings,
                                   const quant::Plan& plan, const engine::Engine& engine) {
  if (!engine.traits().stock || !quant::has_arithmetic(plan, Arithmetic::kStaticInteger)) return {};
  if (!network.target->takes_everything()) return {};
  // On x86, the runtime fuses signed activations only here and there; on Arm, it fuses both alike.
  target::Target as_unsigned = *network.target;
  as_unsigned.activations = {};
  quant::Network portable = network;
  portable.target = std::make_shared<target::Target>(std::move(as_unsigned));
  const graph::Model lowered = lower(portable, encodings, plan);
  const graph::Model running = engine.optimized(lowered);

  // An integer kernel swallows its weight's DequantizeLinear. One that is left keeps its name
  // or, where it was copied, its input.
  std::unordered_set<std::string> left;
  for (const graph::Node& node : running.graph.nodes) {
    if (node.op == "DequantizeLinear") left.insert({node.name, node.input(0)});
  }
  const graph::Wiring wiring(lowered.graph);
  std::vector<size_t> unfused;
  for (size_t i = 0; i < plan.size(); ++i) {
    const auto producer = wiring.producer(network.layers[i].weight_name);
    if (!quant::is_static(plan[i]) || quant::is_wide(plan[i]) || !producer) continue;
    const graph::Node& decoder = lowered.graph.nodes[*producer];
    if (left.contains(decoder.name) || left.contains(decoder.input(0))) unfused.push_back(i);
  }
  return unfused;
}

void warn_of_requantized(const quant::Network& network, const quant::Plan& plan,
                         exec::Warnings& warnings) {
  if (!exposes_float_layers(*network.target)) return;
  const quant::Regions regions = find_regions(network, plan);
  std::vector<std::string> exposed;
  for (const quant::Layer& layer : network.layers) {
    const auto lies_between = [&](size_t index) {
      const graph::Node& node = network.model.graph.nodes[index];
      return !regions.integer[index] && quant::traits_of(node).takes_bias &&
             std::ranges::contains(std::views::values(regions.results), node.input(0)) &&
             (regions.tensors.contains(node.outputs[0]) ||
              regions.tensors.contains(clamped_output(node, network)));
    };
    if (std::ranges::any_of(layer.nodes, lies_between)) exposed.push_back("'" + layer.id + "'");
  }
  if (exposed.empty()) return;
  warnings.warn(text(
      "ONNX Runtime quantizes a float layer between two quantized ones as it loads: {}; to run "
      "the file there, disable its optimizer WeightBiasQuantization, or use @split",
      join_some(exposed)));
}

void warn_of_unfused(const Prepared& model, const quant::Plan& plan, const engine::Engine& engine,
                     exec::Warnings& warnings) {
  const quant::Network& network = model.network;
  if (engine.traits().stock) warn_of_requantized(network, plan, warnings);
  for (size_t i = 0; i < plan.size(); ++i) {
    if (!quant::is_dynamic(plan[i]) || plan[model.space.partner(i)] == plan[i]) continue;
    warnings.warn(text("'{}' runs in float, since its LSTM's other weight is not int8-dynamic",
                       network.layers[i].id));
  }
  for (const size_t layer : unfused_layers(network, model.encodings, plan, engine)) {
    warnings.warn(
        text("the engine runs '{}' in float, though it is int8", network.layers[layer].id));
  }
}

void forbid_unfused(Prepared& model, const engine::Engine& engine) {
  const quant::Plan plan = model.space.widest_static_plan();
  for (const size_t layer : unfused_layers(model.network, model.encodings, plan, engine))
    model.space.forbid(layer, plan[layer], "the engine has no integer kernel for it");
}

}  // namespace onnxtune::formats
