#include "quant/lower_steps.h"

namespace onnxtune {
namespace {

int64_t as_dim(size_t size) { return static_cast<int64_t>(size); }

/// For each byte, the two codes that it holds.
Tensor nibble_table() {
  std::vector<int8_t> codes;
  for (int byte = 0; byte < 256; ++byte) {
    codes.push_back(static_cast<int8_t>(byte / 16 - 8));
    codes.push_back(static_cast<int8_t>(byte % 16 - 8));
  }
  return {{256, 2}, std::move(codes)};
}

/// Two codes to a byte, unpacked by plain operators that runtimes fold at load. ONNX's own int4
/// would need opset 21, and ONNX Runtime would decode it on every call, or change the arithmetic.
/// A runtime holds every step's result while it folds, so as few as can be are floats.
void decode_nibbles(const Layer& layer, const RoundedWeight& weight, const std::string& codes,
                    std::string& table, Writer& writer) {
  const WeightLayout& layout = layer.layout;
  if (table.empty()) table = writer.constant("nibbles", nibble_table());
  std::string value = writer.step("Gather", {table, writer.cast(codes, DataType::kInt32)});
  value =
      writer.reshape(value, {as_dim(layout.groups), as_dim(layout.rows), -1, as_dim(weight.block)});
  Shape shape{as_dim(layout.groups), as_dim(layout.rows), as_dim(layout.columns / weight.block), 1};
  std::string scales =
      writer.cast(writer.constant(layer.weight_name + ".s",
                                  convert(Tensor(shape, weight.scales), DataType::kHalf)),
                  DataType::kFloat);
  if (layout.transposed && layout.taps == 1) {
    for (std::string* part : {&value, &scales})
      *part = writer.step("Transpose", {*part}, {{"perm", Shape{0, 2, 3, 1}}});
  }
  value = writer.step("Mul", {writer.cast(value, DataType::kFloat), scales});
  if (layout.transposed && layout.taps > 1) {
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
    std::string table;
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const Layer& layer = work.network.layers[i];
      if (work.plan[i] == Format::kFp32 || layer.scope != scope) continue;
      const RoundedWeight& weight = work.encodings.of(i, work.plan[i]).weight;
      graph.constants.erase(layer.weight_name);
      work.codes[i] = writer.constant(layer.weight_name + ".q", weight.codes);
      if (work.plan[i] == Format::kW4) {
        decode_nibbles(layer, weight, work.codes[i], table, writer);
      } else {
        decode_weight(layer, work.plan[i], weight, work.codes[i], writer);
      }
    }
    for (Node& node : graph.nodes) writer.copy(std::move(node));
    writer.finish();
  });
}

}  // namespace onnxtune
