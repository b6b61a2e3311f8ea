#pragma once

#include "formats/packing.h"

namespace onnxtune::formats {

/// Weights in half precision, cast back to float at load.
struct HalfWeights : Scheme {
  using Scheme::Scheme;

  std::string refuses(const quant::Layer& layer, const quant::Network& /*network*/) const override {
    return half_range_obstacle(layer);
  }

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& /*network*/,
                      const LayerStatistics& statistics) const override {
    return {round_to_half(layer.weight, layer.layout, statistics.models)};
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = static_cast<float>(
          encoded.weight.codes.values<Half>()[layer.layout.index(channel, column)]);
    }
  }

  size_t bytes(const quant::Layer& layer, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes() + 2 * layer.weight_name.size() + 36;
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override {
    std::string codes = writer.codes(layer, encoded.weight.codes);
    writer.cast(codes, layer.weight_name, DataType::kFloat);
    return codes;
  }
};

}  // namespace onnxtune::formats
