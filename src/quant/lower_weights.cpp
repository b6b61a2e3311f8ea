#include <tuple>
#include "quant/lower_steps.h"

namespace onnxtune {
namespace {

int64_t as_dim(size_t size) { return static_cast<int64_t>(size); }

/// Looks up the fields of each byte, in tables that one graph's layers share.
class Unpacker {
 public:
  explicit Unpacker(Writer& writer) : writer_(&writer) {}

  /// Gives int8 values of `step` x field + `offset`, along a new last axis, highest bits first.
  std::string unpack(const std::string& bytes, unsigned bits, int step, int offset) {
    std::string& table = tables_[{bits, step, offset}];
    if (table.empty()) {
      std::vector<int8_t> values;
      for (unsigned byte = 0; byte < 256; ++byte) {
        for (unsigned end = 8; end > 0; end -= bits) {
          const auto field = static_cast<int>(byte % (1U << end) >> (end - bits));
          values.push_back(static_cast<int8_t>(step * field + offset));
        }
      }
      table = writer_->constant("fields", Tensor({256, 8 / bits}, std::move(values)));
    }
    return writer_->step("Gather", {table, writer_->cast(bytes, DataType::kInt32)});
  }

 private:
  Writer* writer_;
  std::map<std::tuple<unsigned, int, int>, std::string> tables_;
};

/// Runtimes fold Cast and Mul when they load. They keep a DequantizeLinear, and would run it on
/// every call, with slower kernels after it.
void scale_codes(const Layer& layer, const RoundedWeight& weight, const std::string& floats,
                 Writer& writer) {
  Shape shape;
  if (weight.scales.size() > 1) {
    shape.resize(layer.weight.rank() - layer.layout.scale_axis.value_or(0), 1);
    shape[0] = std::ssize(weight.scales);
  }
  const std::string scales =
      writer.constant(layer.weight_name + ".s", Tensor(shape, weight.scales));
  writer.node("Mul", {floats, scales}, layer.weight_name);
}

/// 4 x the codes' high part, plus their low two bits.
void decode_planes(const Layer& layer, const RoundedWeight& weight, const std::string& codes,
                   Unpacker& unpacker, Writer& writer) {
  const std::string shape = writer.constant("shape", vector_tensor(layer.weight.shape()));
  const auto as_floats = [&](const std::string& fields) {
    return writer.cast(writer.step("Reshape", {fields, shape}), DataType::kFloat);
  };
  const std::string high = weight.codes.type() == DataType::kInt8
                               ? writer.step("Mul", {writer.cast(codes, DataType::kFloat),
                                                     writer.constant("four", scalar(4.0F))})
                               : as_floats(unpacker.unpack(codes, 4, 4, -32));
  const std::string low = as_floats(
      unpacker.unpack(writer.constant(layer.weight_name + ".l", weight.low_bits), 2, 1, 0));
  scale_codes(layer, weight, writer.step("Add", {high, low}), writer);
}

/// Two codes to a byte, unpacked by plain operators that runtimes fold at load. ONNX's own int4
/// would need opset 21, and ONNX Runtime would decode it on every call, or change the arithmetic.
/// A runtime holds every step's result while it folds, so as few as can be are floats.
void decode_nibbles(const Layer& layer, const RoundedWeight& weight, const std::string& codes,
                    Unpacker& unpacker, Writer& writer) {
  const WeightLayout& layout = layer.layout;
  std::string value = unpacker.unpack(codes, 4, 1, -8);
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

/// Unsigned codes are the signed ones, moved up by half their range.
Tensor moved_up(const Tensor& codes, int bits) {
  std::vector<uint8_t> moved;
  moved.reserve(codes.size());
  for (const int8_t code : codes.values<int8_t>())
    moved.push_back(static_cast<uint8_t>(code + weight_limit(bits) + 1));
  return {codes.shape(), std::move(moved)};
}

void write_int8(const Layer& layer, const RoundedWeight& weight, const Network& network,
                Writer& writer) {
  const auto stored = [&](const Tensor& codes) {
    return network.target->weights.is_signed ? codes : moved_up(codes, weight_bits(network, layer));
  };
  const std::string& name = layer.weight_name;
  Shape shape;
  if (weight.scales.size() > 1) shape = {std::ssize(weight.scales)};
  const Tensor zeros(shape, std::vector<int8_t>(weight.scales.size()));
  Node& node = writer.node("DequantizeLinear",
                           {writer.constant(name + ".q", stored(weight.codes)),
                            writer.constant(name + ".s", Tensor(shape, weight.scales)),
                            writer.constant(name + ".z", stored(zeros))},
                           name);
  if (!shape.empty()) node.attributes["axis"] = as_dim(layer.layout.scale_axis.value_or(0));
}

void decode_weight(const Layer& layer, const RoundedWeight& weight, const std::string& codes,
                   Writer& writer) {
  if (weight.scales.empty()) {
    writer.cast(codes, layer.weight_name, DataType::kFloat);
  } else {
    scale_codes(layer, weight, writer.cast(codes, DataType::kFloat), writer);
  }
}

}  // namespace

void lower_weights(Lowering& work) {
  edit_each_graph(work.model.graph, [&](Graph& graph, const std::string& scope) {
    Writer writer(graph, work.namer);
    Unpacker unpacker(writer);
    for (size_t i = 0; i < work.plan.size(); ++i) {
      const Layer& layer = work.network.layers[i];
      if (work.plan[i] == Format::kFp32 || layer.scope != scope) continue;
      const RoundedWeight& weight = work.encodings.of(i, work.plan[i]).weight;
      graph.constants.erase(layer.weight_name);
      if (work.plan[i] == Format::kInt8) {
        write_int8(layer, weight, work.network, writer);
        continue;
      }
      work.codes[i] = writer.constant(layer.weight_name + ".q", weight.codes);
      if (weight.low_bits.defined()) {
        decode_planes(layer, weight, work.codes[i], unpacker, writer);
      } else if (work.plan[i] == Format::kW4) {
        decode_nibbles(layer, weight, work.codes[i], unpacker, writer);
      } else {
        decode_weight(layer, weight, work.codes[i], writer);
      }
      if (work.plan[i] == Format::kInt8Dynamic && has_unsigned_dynamic_codes(layer))
        work.codes[i] = writer.constant(layer.weight_name + ".u", moved_up(weight.codes, 8));
    }
    for (Node& node : graph.nodes) writer.copy(std::move(node));
    writer.finish();
  });
}

}  // namespace onnxtune
