#pragma once

#include "formats/packing.h"

namespace onnxtune::formats {

/// Codes with a scale per channel, stored in two planes: their top 8 or 4 bits, and the 2 or 1 that
/// are left. Plain operators join the two, and runtimes fold those at load.
class BitPlanes : public Scheme {
 public:
  explicit BitPlanes(FormatInfo info)
      : Scheme(info), high_bits_(info.bits > 8 ? 8 : 4), low_bits_(info.bits - high_bits_) {}

  std::string refuses(const quant::Layer& layer, const quant::Network& network) const override;
  EncodedLayer encode(const quant::Layer& layer, const quant::Network& network,
                      const LayerStatistics& statistics) const override;
  double decode(const quant::Layer& layer, const EncodedLayer& encoded, size_t channel,
                size_t column) const override;
  size_t bytes(const quant::Layer& layer, const quant::Network& network,
               const EncodedLayer& encoded) const override;
  std::string lower_weight(const quant::Layer& layer, const quant::Network& network,
                           const EncodedLayer& encoded, DecoderWriter& writer) const override;

 private:
  unsigned high_bits_;
  unsigned low_bits_;
};

}  // namespace onnxtune::formats
