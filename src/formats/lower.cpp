#include "formats/lower.h"

#include "formats/packing.h"
#include "quant/learnt_codes.h"

namespace onnxtune::formats {

namespace {

Tensor unpacked(const quant::Layer& layer, const Scheme& scheme, const EncodedLayer& encoded) {
  constexpr size_t kChannelsAtOnce = 16;
  const graph::WeightLayout& layout = layer.layout;
  std::vector<float> weight(layer.weight.size());
  std::vector<float> rows(kChannelsAtOnce * layout.columns);
  for (size_t first = 0, count = 0; first < layout.channels(); first += count) {
    count = std::min(kChannelsAtOnce, layout.rows - first % layout.rows);
    float* out = layout.transposed ? rows.data() : &weight[first * layout.columns];
    for (size_t i = 0; i < count; ++i)
      scheme.decode(layer, encoded, first + i, {out + i * layout.columns, layout.columns});
    for (size_t column = 0; layout.transposed && column < layout.columns; ++column) {
      const size_t start = layout.index(first, column);
      for (size_t i = 0; i < count; ++i)
        weight[start + i * layout.taps] = rows[i * layout.columns + column];
    }
  }
  return {layer.weight.shape(), std::move(weight)};
}

void lower_weights(Lowering& work, Unpacking unpacking) {
  edit_each_graph(work.model.graph, [&](graph::Graph& graph, const std::string& scope) {
    DecoderWriter writer(graph, work.namer);
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const quant::Layer& layer = work.network.layers[i];
      const Format format = work.plan[i];
      if (format == Format::kFp32 || layer.scope != scope || layer.learnt.defined()) continue;
      if (unpacking == Unpacking::kHere && info_of(format).is_packed() &&
          !work.network.stored.contains(layer.weight_name)) {
        graph.constants[layer.weight_name] =
            unpacked(layer, Schemes::at(format), work.encodings.of(i, format));
        continue;
      }
      graph.constants.erase(layer.weight_name);
      work.codes[i] = Schemes::at(format).lower_weight(layer, work.network,
                                                       work.encodings.of(i, format), writer);
    }
    for (graph::Node& node : graph.nodes) writer.copy(std::move(node));
    writer.finish();
  });
}

graph::Model lower_unpruned(const quant::Network& network, const Encodings& encodings,
                            const quant::Plan& plan, Unpacking unpacking) {
  ensure(plan.size() == network.layers.size(), "one format for each layer");
  Lowering work{network, encodings, plan, network.model, graph::Namer(network.model.graph)};
  lower_weights(work, unpacking);
  for (const Format format : quantized_formats()) Schemes::at(format).lower_graph(work);
  store_learnt_codes(work.model.graph, network, plan);
  return std::move(work.model);
}

}  // namespace

graph::Model lower(const quant::Network& network, const Encodings& encodings,
                   const quant::Plan& plan, Unpacking unpacking) {
  graph::Model model = lower_unpruned(network, encodings, plan, unpacking);
  prune(model.graph);
  restore(model.graph, network.stored);
  return model;
}

graph::Model lower_exposing(const quant::Network& network, const Encodings& encodings,
                            const quant::Plan& plan, const std::vector<std::string>& values) {
  return expose(lower_unpruned(network, encodings, plan, Unpacking::kHere), values);
}

void round_activation(graph::Graph& graph, const std::string& tensor, const Encodings& encodings) {
  const graph::Wiring wiring(graph);
  graph::Namer namer(graph);
  quant::Writer writer(graph, namer);
  const auto round = [&](const std::string& input, const std::string& output) {
    const std::string form = writer.fresh(tensor + ".d");
    const Tensor gains = quant::gains_of(encodings.gains, tensor);
    writer.round_trip(tensor,
                      gains.defined() ? writer.step("Mul", {input, writer.shared(gains)}) : input,
                      form, encodings.params.at(tensor));
    writer.barrier(form, output, quant::inverse_gains(gains));
  };
  // An output must keep its name, so there the unrounded value gets the new one.
  const std::string other = writer.fresh(tensor + ".r");
  const bool is_output = wiring.is_output(tensor) && wiring.producer(tensor);
  if (!is_output && !wiring.producer(tensor)) round(tensor, other);
  for (graph::Node& node : graph.nodes) {
    const bool produces = std::ranges::contains(node.outputs, tensor);
    std::ranges::replace(is_output ? node.outputs : node.inputs, tensor, other);
    writer.copy(std::move(node));
    if (produces) round(is_output ? other : tensor, is_output ? tensor : other);
  }
  writer.finish();
}

size_t layer_bytes(const quant::Network& network, const Encodings& encodings, size_t layer,
                   Format format) {
  const quant::Layer& original = network.layers[layer];
  if (format != Format::kFp32 && original.learnt.defined()) return original.learnt.bytes().size();
  if (format != Format::kFp32)
    return Schemes::at(format).bytes(original, network, encodings.of(layer, format));
  const auto stored = network.stored.find(original.weight_name);
  return stored == network.stored.end() || !original.scope.empty() ? original.weight.bytes().size()
                                                                   : stored->second.bytes();
}

}  // namespace onnxtune::formats
