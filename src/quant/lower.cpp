#include "quant/lower.h"

#include "quant/lower_steps.h"

namespace onnxtune {

namespace {

Model lower_unpruned(const Network& network, const Encodings& encodings, const Plan& plan) {
  ensure(plan.size() == network.layers.size(), "one format for each layer");
  Lowering work{network, encodings, plan, network.model, Namer(network.model.graph)};
  lower_weights(work);
  lower_int8(work);
  lower_dynamic(work);
  lower_half(work);
  return std::move(work.model);
}

}  // namespace

Model lower(const Network& network, const Encodings& encodings, const Plan& plan) {
  Model model = lower_unpruned(network, encodings, plan);
  prune(model.graph);
  return model;
}

Model lower_exposing(const Network& network, const Encodings& encodings, const Plan& plan,
                     const std::vector<std::string>& values) {
  return expose(lower_unpruned(network, encodings, plan), values);
}

void round_activation(Graph& graph, const std::string& tensor, const QuantParams& grid) {
  const Wiring wiring(graph);
  Namer namer(graph);
  Writer writer(graph, namer);
  const auto round = [&](const std::string& input, const std::string& output) {
    const std::string form = writer.fresh(tensor + ".d");
    writer.round_trip(tensor, input, form, grid);
    writer.barrier(form, output);
  };
  // An output must keep its name, so there the unrounded value gets the new one.
  const std::string other = writer.fresh(tensor + ".r");
  const bool is_output = wiring.is_output(tensor) && wiring.producer(tensor);
  if (!is_output && !wiring.producer(tensor)) round(tensor, other);
  for (Node& node : graph.nodes) {
    const bool produces = std::ranges::contains(node.outputs, tensor);
    std::ranges::replace(is_output ? node.outputs : node.inputs, tensor, other);
    writer.copy(std::move(node));
    if (produces) round(is_output ? other : tensor, is_output ? tensor : other);
  }
  writer.finish();
}

size_t layer_bytes(const Network& network, const Encodings& encodings, size_t layer,
                   Format format) {
  const Layer& original = network.layers[layer];
  if (format == Format::kFp32) return original.weight.bytes().size();
  const RoundedWeight& weight = encodings.of(layer, format).weight;
  const size_t name = original.weight_name.size();
  const size_t stored = weight.codes.bytes().size() + weight.low_bits.bytes().size();
  // The rest is the decoding nodes, and the names that they repeat.
  if (weight.scales.empty()) return stored + 2 * name + 36;
  if (format == Format::kW8) return stored + 4 * weight.scales.size() + 4 * name + 86;
  if (weight.low_bits.defined()) {
    // In a small model, the tables that its layers share outweigh what they save.
    return stored + 4 * weight.scales.size() + 4 * name + 560 +
           1600 / std::min<size_t>(network.layers.size(), 8);
  }
  if (format == Format::kW4) return stored + 2 * weight.scales.size() + 4 * name + 700;
  return stored + 9 * weight.scales.size() + 18 * name + 300;
}

}  // namespace onnxtune
