#include "quant/lower_steps.h"

namespace onnxtune {
namespace {

int64_t as_dim(size_t size) { return static_cast<int64_t>(size); }

/// Two codes to a byte, unpacked by plain operators that runtimes fold at load. ONNX's own int4
/// would need opset 21, and ONNX Runtime would decode it on every call, or change the arithmetic.
void decode_nibbles(const Layer& layer, const RoundedWeight& weight, const std::string& codes,
                    Writer& writer) {
  const WeightLayout& layout = layer.layout;
  const std::string shifts = writer.constant("shifts", vector_tensor<float>({1.0F / 16, 1}));
  std::string value =
      writer.step("Floor", {writer.step("Mul", {writer.cast(codes, DataType::kFloat), shifts})});
  value = writer.step("Mod", {value, writer.constant("sixteen", scalar(16.0F))},
                      {{"fmod", int64_t{1}}});
  value = writer.step("Sub", {value, writer.constant("eight", scalar(8.0F))});

  const Tensor scales =
      convert(Tensor({std::ssize(weight.scales), 1}, weight.scales), DataType::kHalf);
  value = writer.step(
      "Mul", {writer.reshape(value, {-1, as_dim(weight.block)}),
              writer.cast(writer.constant(layer.weight_name + ".s", scales), DataType::kFloat)});
  if (layout.transposed) {
    value = writer.reshape(value,
                           {as_dim(layout.groups), as_dim(layout.rows), -1, as_dim(layout.taps)});
    value = writer.step("Transpose", {value}, {{"perm", Shape{0, 2, 1, 3}}});
  }
  writer.node("Reshape", {value, writer.constant("shape", vector_tensor(layer.weight.shape()))},
              layer.weight_name);
}

void decode_weight(const Layer& layer, Format format, const RoundedWeight& weight,
                   const std::string& codes, Writer& writer) {
  const std::string& name = layer.weight_name;
  const size_t axis = layer.layout.scale_axis.value_or(0);
  Shape shape;
  if (weight.scales.size() > 1) shape = {std::ssize(weight.scales)};

  if (format == Format::kInt8) {
    const Tensor zeros(shape, std::vector<int8_t>(weight.scales.size()));
    Node& node = writer.node("DequantizeLinear",
                             {codes, writer.constant(name + ".s", Tensor(shape, weight.scales)),
                              writer.constant(name + ".z", zeros)},
                             name);
    if (!shape.empty()) node.attributes["axis"] = as_dim(axis);
  } else if (format == Format::kW4) {
    decode_nibbles(layer, weight, codes, writer);
  } else if (weight.scales.empty()) {
    writer.cast(codes, name, DataType::kFloat);
  } else {
    // Runtimes fold Cast and Mul when they load. They keep a DequantizeLinear, and would run it on
    // every call, with slower kernels after it.
    if (!shape.empty()) shape.resize(layer.weight.rank() - axis, 1);
    writer.node("Mul",
                {writer.cast(codes, DataType::kFloat),
                 writer.constant(name + ".s", Tensor(shape, weight.scales))},
                name);
  }
}

}  // namespace

void lower_weights(Lowering& work) {
  edit_each_graph(work.model.graph, [&](Graph& graph, const std::string& scope) {
    Writer writer(graph, work.namer);
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const Layer& layer = work.network.layers[i];
      if (work.plan[i] == Format::kFp32 || layer.scope != scope) continue;
      const RoundedWeight& weight = work.encodings.of(i, work.plan[i]).weight;
      graph.constants.erase(layer.weight_name);
      work.codes[i] = writer.constant(layer.weight_name + ".q", weight.codes);
      decode_weight(layer, work.plan[i], weight, work.codes[i], writer);
    }
    for (Node& node : graph.nodes) writer.copy(std::move(node));
    writer.finish();
  });
}

}  // namespace onnxtune
