#include "formats/packing.h"

namespace onnxtune::formats {
namespace {

int64_t as_dim(size_t size) { return static_cast<int64_t>(size); }

/// Two codes to a byte, unpacked by plain operators that runtimes fold at load. ONNX's own int4
/// would need opset 21, and ONNX Runtime would decode it on every call, or change the arithmetic.
/// A runtime holds every step's result while it folds, so as few as can be are floats.
void decode_nibbles(const quant::Layer& layer, const quant::RoundedWeight& weight,
                    const std::string& codes, DecoderWriter& writer) {
  const graph::WeightLayout& layout = layer.layout;
  const size_t block = quant::block_width(layout.columns);
  std::string value = writer.unpack(codes, 4, 1, -8);
  value = writer.reshape(value, {as_dim(layout.groups), as_dim(layout.rows), -1, as_dim(block)});
  Shape shape{as_dim(layout.groups), as_dim(layout.rows), as_dim(layout.columns / block), 1};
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

/// Codes from -8 to 7, channel after channel, with a half-precision scale for each block.
struct W4 : Scheme {
  W4() : Scheme({"w4", 4}) {}

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override {
    const std::string obstacle = half_range_obstacle(layer);
    return obstacle.empty() ? packing_obstacle(layer, network, 4) : obstacle;
  }

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& /*network*/,
                      const LayerStatistics& statistics) const override {
    quant::RoundedWeight weight = round_in_blocks(layer.weight, layer.layout, statistics.models,
                                                  {4, quant::block_width(layer.layout.columns)});
    const std::span<const int8_t> codes = weight.codes.values<int8_t>();
    weight.codes = Tensor({std::ssize(codes) / 2, 1},
                          pack_fields(codes.size(), 4, [&](size_t i) { return codes[i] + 8; }));
    return {std::move(weight)};
  }

  double decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
                size_t column) const override {
    const quant::RoundedWeight& weight = encoded.weight;
    const size_t at = channel * layer.layout.columns + column;
    const size_t block = layer.weight.size() / weight.scales.size();
    return static_cast<float>(field_at(weight.codes, 4, at) - 8) * weight.scales[at / block];
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 2 * encoded.weight.scales.size() + 4 * layer.weight_name.size() +
           700;
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    std::string codes = writer.codes(layer, encoded.weight.codes);
    decode_nibbles(layer, encoded.weight, codes, writer);
    return codes;
  }
};

const Schemes::Add<W4> w4_scheme(Format::kW4);

}  // namespace
}  // namespace onnxtune::formats
