#pragma once

#include "formats/scheme.h"
#include "quant/writer.h"

// What several formats share in storing codes, and in decoding them with standard operators.

namespace onnxtune::formats {

/// Why a weight, or its scales, cannot be stored in half precision; empty if they can.
std::string half_range_obstacle(const quant::Layer& layer);

/// For int8 codes in the weight's shape, with a scale for each channel or one for all.
inline float scaled_code(const quant::Layer& layer, const quant::RoundedWeight& weight,
                         size_t channel, size_t column) {
  const int8_t code = weight.codes.values<int8_t>()[layer.layout.index(channel, column)];
  return static_cast<float>(code) * weight.scales[channel % weight.scales.size()];
}

/// Signed codes as unsigned ones: moved up by half their range.
Tensor unsigned_codes(const Tensor& codes, int bits);

/// Writes the nodes that decode the weights of one graph.
class DecoderWriter : public quant::Writer {
 public:
  using quant::Writer::Writer;

  std::string codes(const quant::Layer& layer, const Tensor& stored) {
    return constant(layer.weight_name + ".q", stored);
  }
  /// Makes the weight `floats` times the scale of each channel. Runtimes fold Cast and Mul when
  /// they load. They keep a DequantizeLinear, and would run it on every call, with slower kernels
  /// after it.
  void scale(const quant::Layer& layer, const std::vector<float>& scales,
             const std::string& floats);
};

/// A MatMul, or a Gemm that neither scales nor transposes its input.
inline bool is_unscaled_product(const graph::Node& node) {
  return node.is("MatMul") ||
         (node.is("Gemm") && node.attribute("alpha", 1.0F) == 1 &&
          node.attribute("beta", 1.0F) == 1 && node.attribute<int64_t>("transA", 0) == 0);
}

}  // namespace onnxtune::formats
