#pragma once

#include <optional>
#include <span>

#include "quant/calibrate.h"
#include "quant/rounding.h"

namespace onnxtune {

/// The greatest code of a signed weight. The least is its negative.
constexpr int weight_limit(int bits) { return (1 << static_cast<unsigned>(bits - 1)) - 1; }

/// How many bits the target gives a layer's weight in int8.
int weight_bits(const Network& network, const Layer& layer);

/// A layer in one format.
struct EncodedLayer {
  RoundedWeight weight;
  /// The bias, corrected for the mean error of the weight. Empty where the layer's own stays.
  std::vector<float> bias;
  std::vector<float> smoothing;  ///< See smoothing_factors(); for int8-dynamic only.

  /// The rounded weight, with any smoothing undone.
  double value(const WeightLayout& layout, size_t channel, size_t column) const {
    const double factor = smoothing.empty() ? 1 : smoothing[column];
    return factor * weight.value(layout, channel, column);
  }
};

/// Everything that plans are built from, computed once.
struct Encodings {
  std::vector<ByFormat<std::optional<EncodedLayer>>> layers;
  Grids grids;
  Workload workload;

  /// The layer must have been encoded in that format.
  const EncodedLayer& of(size_t layer, Format format) const;
};

/// Each format that a layer can take; and w8 if it can take int8 or a packed format, since that is
/// how the weight's share of the error is probed.
std::vector<Format> formats_to_encode(const Layer& layer);

/// Returns a layer in a format: one that it has kept, or the one that `round` gives.
using EncodingCache = std::function<EncodedLayer(size_t layer, Format format,
                                                 const std::function<EncodedLayer()>& round)>;

/// Has the types and shapes of the layer in that format, but no values that are fit to run.
EncodedLayer placeholder_encoding(const Layer& layer, Format format);

/// Moves the codes to a file, from which they are mapped.
void page_out(RoundedWeight& weight);

/// Rounds each layer that this rank holds to each of those formats.
Encodings encode(const Network& network, Statistics statistics, Context& context,
                 const EncodingCache& cache = {});

}  // namespace onnxtune
