#pragma once

#include "quant/encode.h"

namespace onnxtune {

/// Builds the model that a plan describes, in O(nodes): every weight is shared with `encodings`.
/// A pure function, made of the steps in lower_steps.h.
/// Values keep their names, so that any part of the result can be fed from the float model.
Model lower(const Network& network, const Encodings& encodings, const Plan& plan);

/// The same, with `values` as its outputs.
Model lower_exposing(const Network& network, const Encodings& encodings, const Plan& plan,
                     const std::vector<std::string>& values);

/// Makes a float graph round one activation to a grid and back.
void round_activation(Graph& graph, const std::string& tensor, const QuantParams& grid);

/// About how many bytes of the file a layer takes in a format.
size_t layer_bytes(const Network& network, const Encodings& encodings, size_t layer, Format format);

}  // namespace onnxtune
