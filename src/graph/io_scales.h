#pragma once

#include "graph/graph.h"

namespace onnxtune {

/// The scale of an integer input or output: as the metadata of --io-type gives it, or else that of
/// the QuantizeLinear which gives the value, or of the DequantizeLinear nodes that alone read it.
std::optional<Quantization> quantization_of(const ValueInfo& value, const Model& model);

}  // namespace onnxtune
