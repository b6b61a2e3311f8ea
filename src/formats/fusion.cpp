#include "formats/fusion.h"

#include "formats/lower.h"

namespace onnxtune {

std::vector<size_t> unfused_layers(const Network& network, const Encodings& encodings,
                                   const Plan& plan, const Engine& engine) {
  if (!engine.traits().stock || !has_arithmetic(plan, Arithmetic::kStaticInteger)) return {};
  if (!network.target->takes_everything()) return {};
  // On x86, the runtime fuses signed activations only here and there; on Arm, it fuses both alike.
  Target as_unsigned = *network.target;
  as_unsigned.activations = {};
  Network portable = network;
  portable.target = std::make_shared<Target>(std::move(as_unsigned));
  const Model lowered = lower(portable, encodings, plan);
  const Model running = engine.optimized(lowered);

  // An integer kernel swallows its weight's DequantizeLinear. One that is left keeps its name
  // or, where it was copied, its input.
  std::unordered_set<std::string> left;
  for (const Node& node : running.graph.nodes) {
    if (node.op == "DequantizeLinear") left.insert({node.name, node.input(0)});
  }
  const Wiring wiring(lowered.graph);
  std::vector<size_t> unfused;
  for (size_t i = 0; i < plan.size(); ++i) {
    const auto producer = wiring.producer(network.layers[i].weight_name);
    if (!is_static(plan[i]) || !producer) continue;
    const Node& decoder = lowered.graph.nodes[*producer];
    if (left.contains(decoder.name) || left.contains(decoder.input(0))) unfused.push_back(i);
  }
  return unfused;
}

void warn_of_unfused(const Prepared& model, const Plan& plan, const Engine& engine,
                     Warnings& warnings) {
  const Network& network = model.network;
  for (size_t i = 0; i < plan.size(); ++i) {
    if (!is_dynamic(plan[i]) || plan[model.space.partner(i)] == plan[i]) continue;
    warnings.warn(text("'{}' runs in float, since its LSTM's other weight is not int8-dynamic",
                       network.layers[i].id));
  }
  for (const size_t layer : unfused_layers(network, model.encodings, plan, engine)) {
    warnings.warn(
        text("the engine runs '{}' in float, though it is int8", network.layers[layer].id));
  }
}

void forbid_unfused(Prepared& model, const Engine& engine) {
  const Plan plan = model.space.widest_static_plan();
  for (const size_t layer : unfused_layers(model.network, model.encodings, plan, engine))
    model.space.forbid(layer, plan[layer], "the engine has no integer kernel for it");
}

}  // namespace onnxtune
