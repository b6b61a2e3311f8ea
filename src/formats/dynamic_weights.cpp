#include "formats/dynamic_weights.h"

#include "quant/smoothing.h"

namespace onnxtune::formats {

EncodedLayer DynamicWeights::encode(const quant::Layer& layer, const quant::Network& network,
                                    const LayerStatistics& statistics) const {
  std::vector<float> factors;
  if (statistics.hessian && layer.weight.rank() == 2 && !layer.is_looked_up() &&
      layer.uses.front().node.attribute<int64_t>("transA", 0) == 0)
    factors = smoothing_factors(products_of_input(network, layer), *statistics.hessian,
                                statistics.models[0]);
  return smoothed(layer, statistics.models,
                  integer_range(layer, network, network.target->weights.bits), std::move(factors));
}

/// The float weight is only kept where a node that is not rewritten reads it.
std::string DynamicWeights::lower_weight(const quant::Layer& layer,
                                         const quant::Network& /*network*/,
                                         const EncodedLayer& encoded, DecoderWriter& writer) const {
  std::string codes = writer.codes(layer, encoded.weight.codes);
  writer.scale(layer, encoded.weight.scales, writer.cast(codes, DataType::kFloat));
  return codes;
}

std::string smoothed_input(const std::string& input, const EncodedLayer& encoded,
                           quant::Writer& writer) {
  if (encoded.smoothing.empty()) return input;
  return writer.shared_step("Mul", {input, writer.shared(vector_tensor(encoded.smoothing))});
}

}  // namespace onnxtune::formats
