#pragma once

#include <map>
#include <tuple>

#include "formats/scheme.h"
#include "quant/writer.h"

// What several formats share in storing codes, and in decoding them with standard operators.

namespace onnxtune::formats {

/// Packs `field(i)`, of `bits` each, for i from 0 to `count`. The first of a byte takes its high
/// bits.
template <typename Field>
std::vector<uint8_t> pack_fields(size_t count, unsigned bits, const Field& field) {
  const size_t each = 8 / bits;
  std::vector<uint8_t> bytes(count / each);
  for (size_t i = 0; i < count; ++i)
    bytes[i / each] += static_cast<uint8_t>(field(i) << (8 - bits * (i % each + 1)));
  return bytes;
}

inline int field_at(const Tensor& bytes, unsigned bits, size_t index) {
  const size_t bit = index * bits;
  return bytes.values<uint8_t>()[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

/// Why a weight cannot be stored in fields of that many bits; empty if it can.
std::string packing_obstacle(const quant::Layer& layer, const quant::Network& network,
                             unsigned bits);
/// The same for values, or scales, in half precision.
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
  /// Gives int8 values of `step` x field + `offset`, along a new last axis. The fields of each byte
  /// are looked up in a table that the graph's layers share.
  std::string unpack(const std::string& bytes, unsigned bits, int step, int offset);
  /// Makes the weight `floats` times the scale of each channel. Runtimes fold Cast and Mul when
  /// they load. They keep a DequantizeLinear, and would run it on every call, with slower kernels
  /// after it.
  void scale(const quant::Layer& layer, const std::vector<float>& scales,
             const std::string& floats);

 private:
  std::map<std::tuple<unsigned, int, int>, std::string> tables_;
};

/// A MatMul, or a Gemm that neither scales nor transposes its input.
inline bool is_unscaled_product(const graph::Node& node) {
  return node.is("MatMul") ||
         (node.is("Gemm") && node.attribute("alpha", 1.0F) == 1 &&
          node.attribute("beta", 1.0F) == 1 && node.attribute<int64_t>("transA", 0) == 0);
}

}  // namespace onnxtune::formats
