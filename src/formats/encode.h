#pragma once

#include "formats/half_nodes.h"
#include "formats/search_space.h"

namespace onnxtune::formats {

/// Everything that plans are built from, computed once.
struct Encodings {
  std::vector<ByFormat<std::optional<EncodedLayer>>> layers;
  quant::ActivationParams params;
  quant::ActivationParams wide_params;
  quant::ChannelGains gains;
  quant::Workload workload;
  HalfNodes half_nodes;

  /// The layer must have been encoded in that format.
  const EncodedLayer& of(size_t layer, Format format) const;
};

/// The layer's choices, and the format in which its weight is probed for them.
std::vector<Format> formats_to_encode(const SearchSpace& space, size_t layer);

/// Returns a layer in a format: one that it has kept, or the one that `round` gives.
using EncodingCache = std::function<EncodedLayer(size_t layer, Format format,
                                                 const std::function<EncodedLayer()>& round)>;

/// Has the types and shapes of the layer in that format, but no values that are fit to run.
EncodedLayer placeholder_encoding(const quant::Layer& layer, const quant::Network& network,
                                  Format format);

/// Moves the codes to a file, from which they are mapped.
void page_out(EncodedLayer& encoded);

/// Rounds each layer whose statistics are in this process to each of formats_to_encode().
Encodings encode(const quant::Network& network, const SearchSpace& space,
                 quant::Statistics statistics, exec::Executor& executor,
                 const EncodingCache& cache = {});

/// Calibrates and rounds one segment of the model after another, in this process.
Encodings encode_by_segment(const quant::Network& network, const SearchSpace& space,
                            const data::Dataset& data, const engine::Engine& engine,
                            exec::Executor& executor, const EncodingCache& cache);

}  // namespace onnxtune::formats
