#include "formats/integer_weights.h"
#include "formats/lower.h"
#include "formats/qdq_regions.h"
#include "graph/rewrite/normalize.h"
#include "quant/operators.h"
#include "quant/regions.h"

namespace onnxtune::formats {
namespace {

/// Leaves room in an int32 for the sum of products, and for plans that give the input a finer
/// scale.
constexpr float kMaxBiasCode = 0x1p27F;

/// Whether the node's result is a model output, but for its shape and a final Softmax, and that
/// output is a row of scores.
bool gives_final_scores(const graph::Node& node, const graph::Graph& graph,
                        const graph::Wiring& wiring) {
  std::string value = node.outputs[0];
  while (const auto reader = wiring.only_reader(value)) {
    const graph::Node& next = graph.nodes[*reader];
    if (quant::traits_of(next).role != quant::Role::kMove && !next.is("Softmax") &&
        !next.is("LogSoftmax"))
      break;
    value = next.outputs[0];
  }
  const auto output = std::ranges::find(graph.outputs, value, &ValueInfo::name);
  if (output == graph.outputs.end()) return false;
  const std::optional<std::vector<Dim>>& declared = output->dims;
  if (!declared) return false;
  const std::vector<Dim>& dims = *declared;
  return dims.size() >= 2 &&
         std::all_of(dims.begin() + 2, dims.end(), [](const Dim& dim) { return dim.size == 1; });
}

std::string int8_obstacle(const quant::WeightUse& use, const quant::Layer& layer,
                          const quant::Network& network) {
  const graph::Node& node = use.node;
  const graph::Graph& graph = network.model.graph;
  if (network.model.opset() < graph::kPerChannelOpset) return "int8 needs opset 13";
  if (use.in_body) return "its input is inside a branch or a loop, where it cannot be measured";
  // The table is of ONNX Runtime's kernels. A device that has only integers brings its own.
  const bool has_own_kernels = network.target->is_integer_only();
  if (quant::is_device_table(layer, *network.target)) return {};
  if (!use.layout && has_own_kernels) return text("the weights of {} stay in float", node.op);
  if (!use.layout) return text("{} has no integer kernel for this weight", node.op);
  const quant::OperatorTraits traits = quant::traits_of(node);
  if (is_fused_layer(node)) return text("{} has no integer kernel for static ranges", node.op);
  if (traits.kernel == quant::IntegerKernel::kNone && !has_own_kernels)
    return text("{} has no integer kernel", node.op);
  if (layer.weight.rank() == 1) return "a vector weight has no integer kernel";
  if (graph.constant(node.input(0))) return "its input is a constant";
  if (node.attribute("alpha", 1.0F) != 1 ||
      (!node.input(2).empty() && !quant::plain_bias(node, graph, use.layout->channels()))) {
    return "its bias or scaling has no integer kernel";
  }
  if (traits.kernel == quant::IntegerKernel::kIntegerResult && !has_own_kernels &&
      gives_final_scores(node, graph, network.wiring)) {
    return "its integer kernel would round the final scores";
  }
  return {};
}

bool is_depthwise(const graph::Node& node, const Shape& weight) {
  return node.is("Conv") && weight[0] > 1 && weight[1] == 1 &&
         node.attribute<int64_t>("group", 1) == weight[0];
}

/// How many bits the target gives a layer's weight.
int weight_bits(const quant::Network& network, const quant::Layer& layer) {
  const target::WeightScheme& scheme = network.target->weights;
  const bool depthwise = std::ranges::all_of(layer.nodes, [&](size_t node) {
    return is_depthwise(network.model.graph.nodes[node], layer.weight.shape());
  });
  return depthwise ? scheme.depthwise_bits.value_or(scheme.bits) : scheme.bits;
}

quant::WeightRange int8_range(const quant::Layer& layer, const quant::Network& network,
                              const quant::ActivationParams& params, bool is_wide) {
  const graph::Graph& graph = network.model.graph;
  quant::WeightRange range = integer_range(layer, network, weight_bits(network, layer));
  // Elsewhere, such a layer can fall back to more bits.
  range.tries_scales = network.target->is_integer_only();
  range.least_scales.resize(range.scales);
  for (const size_t index : layer.nodes) {
    const graph::Node& node = graph.nodes[index];
    const Tensor* bias = graph.constant(node.input(2));
    if (!bias) continue;
    // The bias is stored in units of input scale x weight scale.
    const quant::QuantParams& input = params.at(node.input(0));
    const float input_scale = (is_wide ? input.widened(false) : input).scale;
    for (size_t channel = 0; channel < bias->size(); ++channel) {
      float& least = range.least_scales[channel % range.scales];
      least =
          std::max(least, std::abs(bias->values<float>()[channel]) / kMaxBiasCode / input_scale);
    }
  }
  return range;
}

/// Returns the name of the codes.
std::string write_int8(const quant::Layer& layer, const EncodedLayer& encoded,
                       const quant::Network& network, quant::Writer& writer) {
  const quant::RoundedWeight& weight = encoded.weight;
  const auto stored = [&](const Tensor& codes) {
    return network.target->weights.is_signed ? codes
                                             : unsigned_codes(codes, weight_bits(network, layer));
  };
  const std::string& name = layer.weight_name;
  Shape shape;
  if (weight.scales.size() > 1) shape = {std::ssize(weight.scales)};
  const Tensor zeros(shape, std::vector<int8_t>(weight.scales.size()));
  std::string codes = writer.constant(name + ".q", stored(weight.codes));
  graph::Node& node = writer.node(
      "DequantizeLinear",
      {codes, writer.constant(name + ".s", Tensor(shape, encoded.times_gains(weight.scales))),
       writer.constant(name + ".z", stored(zeros))},
      name);
  if (!shape.empty())
    node.attributes["axis"] = static_cast<int64_t>(layer.layout.scale_axis.value_or(0));
  return codes;
}

/// Behind the DequantizeLinear, a lookup would have the whole table decoded on every call.
void redirect_lookups(Lowering& work) {
  std::map<std::string, std::string> tables;
  for (const auto& [layer, table] : work.codes) {
    for (const quant::WeightUse& use : work.network.layers[layer].uses) {
      if (use.looks_up && quant::is_static(work.plan[layer]) && !table.empty())
        tables[use.path] = table;
    }
  }
  if (tables.empty()) return;
  edit_each_graph(work.model.graph, [&](graph::Graph& graph, const std::string& scope) {
    for (graph::Node& node : graph.nodes) {
      if (const auto table = tables.find(scope + node.name); table != tables.end())
        node.inputs[0] = table->second;
    }
  });
}

/// The weights of Q/DQ regions, whose activations have calibrated ranges.
struct StaticWeights : IntegerWeights {
  using IntegerWeights::IntegerWeights;

  std::string obstacle(const quant::WeightUse& use, const quant::Layer& layer,
                       const quant::Network& network) const override {
    return int8_obstacle(use, layer, network);
  }

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& network,
                      const LayerStatistics& statistics) const override {
    if (quant::is_device_table(layer, *network.target))
      return encode_table(layer, *network.target, statistics);
    const quant::WeightRange range =
        int8_range(layer, network, statistics.params, info().activation_bits == quant::kWideBits);
    if (!layer.observable) return smoothed(layer, statistics.models, range, {});
    const graph::Node& node = layer.uses.front().node;
    std::vector<float> smoothing;
    if (const Tensor gains = quant::gains_of(statistics.gains, node.input(0)); gains.defined()) {
      for (const float gain : gains.values<float>())
        smoothing.insert(smoothing.end(), layer.layout.taps, gain);
    }
    EncodedLayer encoded = smoothed(layer, statistics.models, range, smoothing);
    if (const Tensor gains = quant::gains_of(statistics.gains, clamped_output(node, network));
        gains.defined())
      encoded.gains.assign_range(gains.values<float>());
    return encoded;
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    if (!layer.nodes.empty()) return IntegerWeights::decode(layer, encoded, channel, row);
    const float scale = encoded.weight.scales.front();
    const std::span<const float> table = layer.weight.values<float>();
    for (size_t column = 0; column < row.size(); ++column)
      row[column] = std::nearbyint(table[layer.layout.index(channel, column)] / scale) * scale;
  }

  /// Returns the name of the floats that lookups read, if there are any.
  std::string lower_weight(const quant::Layer& layer, const quant::Network& network,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    if (quant::is_device_table(layer, *network.target)) {
      const Tensor& table = encoded.weight.codes;
      const quant::QuantParams params =
          quant::constant_params(layer.weight, *network.target, info().activation_bits);
      const std::string& name = layer.weight_name;
      writer.node(
          "DequantizeLinear",
          {writer.constant(name + ".q", table), writer.constant(name + ".s", scalar(params.scale)),
           writer.zero_point(params, table.type())},
          name);
      return {};
    }
    const std::string codes = write_int8(layer, encoded, network, writer);
    if (std::ranges::none_of(layer.uses, &quant::WeightUse::looks_up)) return {};
    quant::Layer table = layer;
    table.weight_name = writer.fresh(layer.weight_name + ".f");
    writer.scale(table, encoded.weight.scales, writer.cast(codes, DataType::kFloat));
    return table.weight_name;
  }

 private:
  EncodedLayer encode_table(const quant::Layer& layer, const target::Target& target,
                            const LayerStatistics& statistics) const {
    const int bits = info().activation_bits;
    const quant::QuantParams params = quant::constant_params(layer.weight, target, bits);
    // Costs compare between formats only if they are measured alike.
    const quant::RoundedWeight plain =
        smoothed(layer, statistics.models, {quant::weight_limit(8), 1}, {}).weight;
    return {{to_codes(layer.weight, target.activations.type(bits), params),
             {params.scale},
             plain.cost * std::pow(params.scale / plain.scales.front(), 2)}};
  }
};

struct Int8 : StaticWeights {
  Int8() : StaticWeights({"int8", 8, Arithmetic::kStaticInteger}) {}

  /// Writes the regions of both widths, since they share tensors.
  void lower_graph(Lowering& work) const override {
    redirect_lookups(work);
    lower_regions(work);
  }
};

struct Int16 : StaticWeights {
  Int16()
      : StaticWeights({.name = "int16",
                       .bits = 8,
                       .arithmetic = Arithmetic::kStaticInteger,
                       .by_default = false,
                       .activation_bits = quant::kWideBits}) {}

  /// In an earlier opset, only ONNX Runtime's own conversions take 16 bits.
  void lower_graph(Lowering& work) const override {
    if (work.model.opset() >= graph::kWideOpset) return;
    graph::Graph& graph = work.model.graph;
    for (graph::Node& node : graph.nodes) {
      const Tensor* zero = graph.constant(node.input(2));
      if (!node.named({"QuantizeLinear", "DequantizeLinear"}) || !zero ||
          (zero->type() != DataType::kUint16 && zero->type() != DataType::kInt16))
        continue;
      node.domain = graph::kRuntimeDomain;
      work.model.opsets.emplace(node.domain, 1);
    }
  }
};

const Schemes::Add<Int8> int8_scheme(Format::kInt8);
const Schemes::Add<Int16> int16_scheme(Format::kInt16);

}  // namespace
}  // namespace onnxtune::formats
