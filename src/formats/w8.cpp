#include "formats/packing.h"

namespace onnxtune::formats {
namespace {

/// int8 codes with a scale per channel, decoded at load.
struct W8 : Scheme {
  W8() : Scheme({"w8", 8}) {}

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& /*network*/,
                      const LayerStatistics& statistics) const override {
    return {round_per_channel(layer.weight, layer.layout, statistics.models,
                              {.scales = layer.channel_scales()})};
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = scaled_code(layer, encoded.weight, channel, column);
    }
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 4 * encoded.weight.scales.size() + 4 * layer.weight_name.size() +
           86;
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    std::string codes = writer.codes(layer, encoded.weight.codes);
    writer.scale(layer, encoded.weight.scales, writer.cast(codes, DataType::kFloat));
    return codes;
  }
};

const Schemes::Add<W8> w8_scheme(Format::kW8);

}  // namespace
}  // namespace onnxtune::formats
