#include "formats/packing.h"

namespace onnxtune::formats {
namespace {

/// The weight as it is.
struct Fp32 : Scheme {
  Fp32() : Scheme({"fp32", 32}) {}

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& /*network*/,
                      const LayerStatistics& /*statistics*/) const override {
    return {{.codes = layer.weight}};
  }

  void decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
              std::span<float> row) const override {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = encoded.weight.codes.values<float>()[layer.layout.index(channel, column)];
    }
  }

  size_t bytes(const quant::Layer& /*layer*/, const quant::Network& /*network*/,
               const EncodedLayer& encoded) const override {
    return encoded.code_bytes();
  }

  std::string lower_weight(const quant::Layer& layer, const quant::Network& /*network*/,
                           const EncodedLayer& /*encoded*/,
                           DecoderWriter& /*writer*/) const override {
    return layer.weight_name;
  }
};

const Schemes::Add<Fp32> fp32_scheme(Format::kFp32);

}  // namespace
}  // namespace onnxtune::formats
