#include "formats/bit_planes.h"

namespace onnxtune::formats {

std::string BitPlanes::refuses(const quant::Layer& layer, const quant::Network& network) const {
  return packing_obstacle(layer, network, low_bits_);
}

EncodedLayer BitPlanes::encode(const quant::Layer& layer, const quant::Network& /*network*/,
                               const LayerStatistics& statistics) const {
  EncodedLayer encoded{
      round_per_channel(layer.weight, layer.layout, statistics.models,
                        {quant::weight_limit(info().bits), layer.channel_scales()})};
  const auto split = [&](auto codes) {
    encoded.low_bits = vector_tensor(pack_fields(
        codes.size(), low_bits_, [&](size_t i) { return codes[i] & ((1 << low_bits_) - 1); }));
    if (high_bits_ == 4)
      return vector_tensor(
          pack_fields(codes.size(), 4, [&](size_t i) { return (codes[i] >> low_bits_) + 8; }));
    std::vector<int8_t> high(codes.size());
    for (size_t i = 0; i < high.size(); ++i) high[i] = static_cast<int8_t>(codes[i] >> low_bits_);
    return Tensor(layer.weight.shape(), std::move(high));
  };
  Tensor& codes = encoded.weight.codes;
  codes = high_bits_ == 4 ? split(codes.values<int8_t>()) : split(codes.values<int16_t>());
  return encoded;
}

double BitPlanes::decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
                         size_t column) const {
  const quant::RoundedWeight& weight = encoded.weight;
  const size_t at = layer.layout.index(channel, column);
  const int high =
      high_bits_ == 4 ? field_at(weight.codes, 4, at) - 8 : int{weight.codes.values<int8_t>()[at]};
  const int code = high * (1 << low_bits_) + field_at(encoded.low_bits, low_bits_, at);
  return static_cast<float>(code) * weight.scales[channel % weight.scales.size()];
}

size_t BitPlanes::bytes(const quant::Layer& layer, const quant::Network& network,
                        const EncodedLayer& encoded) const {
  // In a small model, the tables that its layers share outweigh what they save.
  const size_t tables = 64 + size_t{256} * (2 + 8 / low_bits_);
  return encoded.code_bytes() + 4 * encoded.weight.scales.size() + 4 * layer.weight_name.size() +
         560 + tables / std::min<size_t>(network.layers.size(), 8);
}

std::string BitPlanes::lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                                    const EncodedLayer& encoded, DecoderWriter& writer) const {
  std::string codes = writer.codes(layer, encoded.weight.codes);
  const std::string shape = writer.constant("shape", vector_tensor(layer.weight.shape()));
  const auto as_floats = [&](const std::string& fields) {
    return writer.cast(writer.step("Reshape", {fields, shape}), DataType::kFloat);
  };
  const int step = 1 << low_bits_;
  const std::string high =
      high_bits_ == 4 ? as_floats(writer.unpack(codes, 4, step, -8 * step))
                      : writer.step("Mul", {writer.cast(codes, DataType::kFloat),
                                            writer.constant(step == 4 ? "four" : "two",
                                                            scalar(static_cast<float>(step)))});
  const std::string low = as_floats(
      writer.unpack(writer.constant(layer.weight_name + ".l", encoded.low_bits), low_bits_, 1, 0));
  writer.scale(layer, encoded.weight.scales, writer.step("Add", {high, low}));
  return codes;
}

}  // namespace onnxtune::formats
