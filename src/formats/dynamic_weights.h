#pragma once

#include "formats/integer_weights.h"

namespace onnxtune::formats {

/// int8 weights whose layer rounds its own input as it runs.
struct DynamicWeights : IntegerWeights {
  using IntegerWeights::IntegerWeights;

  EncodedLayer encode(const quant::Layer& layer, const quant::Network& network,
                      const LayerStatistics& statistics) const override;
  std::string lower_weight(const quant::Layer& layer, const quant::Network& network,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override;
};

/// The input times the layer's smoothing factors, if it has any.
std::string smoothed_input(const std::string& input, const EncodedLayer& encoded,
                           quant::Writer& writer);

}  // namespace onnxtune::formats
