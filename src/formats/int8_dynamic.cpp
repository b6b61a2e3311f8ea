#include "formats/dynamic_weights.h"
#include "formats/lower.h"
#include "formats/search_space.h"
#include "quant/operators.h"
#include "quant/table_products.h"

namespace onnxtune::formats {
namespace {

/// Whether the layer's codes are stored as uint8, with a zero point of 128. ONNX Runtime's
/// ConvInteger takes int8 weights only from 1.24 on, and is several times slower with them.
bool has_unsigned_dynamic_codes(const quant::Layer& layer) { return layer.op == "Conv"; }

/// Empty if ONNX Runtime's QAttention does all that this Attention does.
std::string attention_obstacle(const graph::Node& node) {
  const Shape widths = node.attribute("qkv_hidden_sizes", Shape());
  if (node.input(2).empty()) return "its integer kernel needs a bias";
  if (std::ranges::adjacent_find(widths, std::not_equal_to()) != widths.end())
    return "its integer kernel needs Q, K and V of one width";
  if (!node.input(5).empty() || !node.input(6).empty() ||
      node.attribute<int64_t>("do_rotary", 0) != 0 ||
      node.attribute<int64_t>("past_present_share_buffer", 0) != 0)
    return "its integer kernel takes no attention bias, rotary embedding or shared cache";
  return {};
}

/// Writes the int8-dynamic layers of one graph.
class DynamicLowering {
 public:
  DynamicLowering(Lowering& work, quant::Writer& writer) : work_(&work), writer_(&writer) {}

  /// This is the pattern that ONNX Runtime fuses into one kernel, for matrices.
  void write_product(const graph::Node& node, size_t layer) {
    const EncodedLayer& encoded = work_->encodings.of(layer, Format::kInt8Dynamic);
    std::string input = node.input(0);
    std::string codes = work_->codes.at(layer);
    if (node.attribute<int64_t>("transA", 0) != 0) input = writer_->step("Transpose", {input});
    if (node.attribute<int64_t>("transB", 0) != 0) codes = writer_->step("Transpose", {codes});
    const std::vector<std::string>& quantized =
        quantized_input(smoothed_input(input, encoded, *writer_));

    const bool is_conv = node.is("Conv");
    const std::string sums = writer_->fresh(node.name + ".i");
    std::vector<std::string> operands{quantized[0], codes, quantized[2]};
    if (has_unsigned_dynamic_codes(work_->network.layers[layer]))
      operands.push_back(writer_->zero_point({.zero_point = 128}, DataType::kUint8));
    writer_->copy({.name = node.name,
                   .op = is_conv ? "ConvInteger" : "MatMulInteger",
                   .inputs = std::move(operands),
                   .outputs = {sums},
                   .attributes = is_conv ? node.attributes : decltype(node.attributes)()});

    Shape per_channel(is_conv ? encoded.weight.codes.rank() - 1 : 1, 1);
    per_channel[0] = std::ssize(encoded.weight.scales);
    const Tensor scales(per_channel[0] == 1 ? Shape{} : per_channel, encoded.weight.scales);
    const std::string scale =
        writer_->step("Mul", {quantized[1], writer_->constant(node.name + ".s", scales)});
    const std::string floats = writer_->cast(sums, DataType::kFloat);
    if (node.input(2).empty()) {
      writer_->node("Mul", {floats, scale}, node.outputs[0]);
      return;
    }
    per_channel[0] = -1;
    const std::string bias = is_conv ? writer_->reshape(node.input(2), per_channel) : node.input(2);
    writer_->node("Add", {writer_->step("Mul", {floats, scale}), bias}, node.outputs[0]);
  }

  void write_attention(graph::Node node, size_t layer) {
    const EncodedLayer& encoded = work_->encodings.of(layer, Format::kInt8Dynamic);
    const std::vector<std::string>& quantized =
        quantized_input(smoothed_input(node.input(0), encoded, *writer_));
    const std::string scales =
        writer_->constant(node.name + ".s", vector_tensor(encoded.weight.scales));
    node.op = "QAttention";
    node.inputs = {quantized[0], work_->codes.at(layer), node.input(2), quantized[1],
                   scales,       node.input(3),          quantized[2],  "",
                   node.input(4)};
    while (node.inputs.back().empty()) node.inputs.pop_back();
    node.attributes.erase("qkv_hidden_sizes");
    node.attributes.erase("rotary_embedding_dim");
    writer_->copy(std::move(node));
  }

  /// ONNX has no integer LSTM, so this one is ONNX Runtime's own.
  void write_lstm(graph::Node node, size_t input_layer, size_t state_layer) {
    node.op = "DynamicQuantizeLSTM";
    node.domain = graph::kRuntimeDomain;
    node.attributes.erase("layout");
    node.inputs.resize(8);
    work_->model.opsets.emplace(node.domain, 1);
    for (const size_t layer : {input_layer, state_layer}) {
      const quant::RoundedWeight& weight = work_->encodings.of(layer, Format::kInt8Dynamic).weight;
      node.inputs[layer == input_layer ? 1 : 2] =
          writer_->step("Transpose", {work_->codes.at(layer)}, {{"perm", Shape{0, 2, 1}}});
      const Shape shape{weight.codes.shape()[0], weight.codes.shape()[1]};
      std::vector<float> scales(shape[0] * shape[1]);
      for (size_t i = 0; i < scales.size(); ++i)
        scales[i] = weight.scales[i % weight.scales.size()];
      node.inputs.push_back(writer_->constant(node.name + ".s", Tensor(shape, scales)));
      node.inputs.push_back(
          writer_->constant(node.name + ".z", Tensor(shape, std::vector<int8_t>(scales.size()))));
    }
    writer_->copy(std::move(node));
  }

 private:
  /// Codes, scale and zero point; found once, however many layers read the input.
  const std::vector<std::string>& quantized_input(const std::string& input) {
    std::vector<std::string>& parts = quantized_[input];
    if (parts.empty()) {
      parts = {writer_->fresh(input + ".q"), writer_->fresh(input + ".s"),
               writer_->fresh(input + ".z")};
      writer_->node("DynamicQuantizeLinear", {input}, "").outputs = parts;
    }
    return parts;
  }

  Lowering* work_;
  quant::Writer* writer_;
  std::map<std::string, std::vector<std::string>> quantized_;
};

void lower_dynamic(Lowering& work) {
  std::map<std::string, std::vector<size_t>> layers_by_path;
  for (size_t layer = 0; layer < work.plan.size(); ++layer) {
    if (work.plan[layer] != Format::kInt8Dynamic) continue;
    for (const quant::WeightUse& use : work.network.layers[layer].uses) {
      if (!use.looks_up) layers_by_path[use.path].push_back(layer);
    }
  }
  if (layers_by_path.empty()) return;
  edit_each_graph(work.model.graph, [&](graph::Graph& graph, const std::string& scope) {
    quant::Writer writer(graph, work.namer);
    DynamicLowering lowering(work, writer);
    for (graph::Node& node : graph.nodes) {
      const std::vector<size_t>& layers = layers_by_path[scope + node.name];
      if (node.is("LSTM") && layers.size() == 2) {
        lowering.write_lstm(std::move(node), layers[0], layers[1]);
      } else if (node.op == "Attention" && !layers.empty()) {
        lowering.write_attention(std::move(node), layers[0]);
      } else if (!node.is("LSTM") && !layers.empty()) {
        lowering.write_product(node, layers[0]);
      } else {
        writer.copy(std::move(node));
      }
    }
    writer.finish();
  });
}

/// Each layer quantizes its own input as it runs.
struct Int8Dynamic : DynamicWeights {
  Int8Dynamic()
      : DynamicWeights({.name = "int8-dynamic",
                        .bits = 8,
                        .arithmetic = Arithmetic::kDynamicInteger,
                        .mixes_rows = true}) {}

  std::string obstacle(const quant::WeightUse& use, const quant::Layer& layer,
                       const quant::Network& network) const override {
    const graph::Node& node = use.node;
    if (network.model.opset() < 11) return "int8-dynamic needs opset 11";
    if (node.is("LSTM") && use.is_recurrent() && node.attribute<int64_t>("layout", 0) == 0)
      return {};
    if (quant::is_table_product(node)) return {};
    if (use.layout && node.op == "Attention") return attention_obstacle(node);
    if (!use.layout || quant::traits_of(node).kernel == quant::IntegerKernel::kNone ||
        layer.weight.rank() == 1) {
      return text("{} has no integer kernel for this weight", node.op);
    }
    if (node.attribute("alpha", 1.0F) != 1 || node.attribute("beta", 1.0F) != 1)
      return "its scaling has no integer kernel";
    return {};
  }

  /// One kernel reads both weights of an LSTM.
  void constrain(const quant::Network& network, SearchSpace& space) const override {
    const std::vector<quant::Layer>& layers = network.layers;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].op != "LSTM" || space.partner(i) != i) continue;
      if (i + 1 < layers.size() && layers[i].paths == layers[i + 1].paths &&
          space.allows(i, Format::kInt8Dynamic) && space.allows(i + 1, Format::kInt8Dynamic)) {
        space.pair(i, i + 1);
      } else {
        space.forbid(i, Format::kInt8Dynamic, "the LSTM's other weight cannot take it");
      }
    }
  }

  std::string is_dominated(const quant::Layer& layer, std::span<const Format> choices,
                           SearchAim aim) const override {
    const std::string reason = IntegerWeights::is_dominated(layer, choices, aim);
    return reason.empty() && layer.op == "Conv" && !aim.named_formats
               ? "its kernel is slower than float"
               : reason;
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& network,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    std::string codes = DynamicWeights::lower_weight(layer, network, encoded, writer);
    if (!has_unsigned_dynamic_codes(layer)) return codes;
    return writer.constant(layer.weight_name + ".u", unsigned_codes(encoded.weight.codes, 8));
  }

  void lower_graph(Lowering& work) const override { lower_dynamic(work); }
};

const Schemes::Add<Int8Dynamic> int8_dynamic_scheme(Format::kInt8Dynamic);

}  // namespace
}  // namespace onnxtune::formats
