#pragma once

#include "formats/encode.h"
#include "quant/writer.h"

namespace onnxtune::formats {

/// A model on its way from float to a plan.
struct Lowering {
  const quant::Network& network;
  const Encodings& encodings;
  const quant::Plan& plan;
  graph::Model model;
  graph::Namer namer;
  std::map<size_t, std::string> codes;  ///< By layer: what its lower_weight() returned.
};

/// Who unpacks the weights of a packed format. The results are the same, but a runtime takes
/// several times as long over it.
enum class Unpacking : std::uint8_t { kByRuntime, kHere };

/// Builds the model that a plan describes, in O(nodes): every weight is shared with `encodings`.
/// A pure function: each layer's format writes its weight, and then each format its arithmetic.
/// Values keep their names, so that any part of the result can be fed from the float model.
graph::Model lower(const quant::Network& network, const Encodings& encodings,
                   const quant::Plan& plan, Unpacking unpacking = Unpacking::kByRuntime);

/// The same, unpacked here, with `values` as its outputs.
graph::Model lower_exposing(const quant::Network& network, const Encodings& encodings,
                            const quant::Plan& plan, const std::vector<std::string>& values);

/// Makes a float graph round one activation to integers and back.
void round_activation(graph::Graph& graph, const std::string& tensor, const Encodings& encodings);

/// About how many bytes of the file a layer takes in a format.
size_t layer_bytes(const quant::Network& network, const Encodings& encodings, size_t layer,
                   Format format);

}  // namespace onnxtune::formats
