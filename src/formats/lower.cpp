#include "formats/lower.h"

#include "formats/packing.h"

namespace onnxtune {

namespace {

void lower_weights(Lowering& work) {
  edit_each_graph(work.model.graph, [&](Graph& graph, const std::string& scope) {
    DecoderWriter writer(graph, work.namer);
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const Layer& layer = work.network.layers[i];
      const Format format = work.plan[i];
      if (format == Format::kFp32 || layer.scope != scope) continue;
      graph.constants.erase(layer.weight_name);
      work.codes[i] = Schemes::at(format).lower_weight(layer, work.network,
                                                       work.encodings.of(i, format), writer);
    }
    for (Node& node : graph.nodes) writer.copy(std::move(node));
    writer.finish();
  });
}

Model lower_unpruned(const Network& network, const Encodings& encodings, const Plan& plan) {
  ensure(plan.size() == network.layers.size(), "one format for each layer");
  Lowering work{network, encodings, plan, network.model, Namer(network.model.graph)};
  lower_weights(work);
  for (const Format format : quantized_formats()) Schemes::at(format).lower_graph(work);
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

void round_activation(Graph& graph, const std::string& tensor, const QuantParams& quant) {
  const Wiring wiring(graph);
  Namer namer(graph);
  Writer writer(graph, namer);
  const auto round = [&](const std::string& input, const std::string& output) {
    const std::string form = writer.fresh(tensor + ".d");
    writer.round_trip(tensor, input, form, quant);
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
  return Schemes::at(format).bytes(original, network, encodings.of(layer, format));
}

}  // namespace onnxtune
