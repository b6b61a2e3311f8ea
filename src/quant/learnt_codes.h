#pragma once

#include "quant/network.h"

// A model that was exported after quantization-aware training holds float weights, each behind a
// QuantizeLinear with the scales that training found.

namespace onnxtune::quant {

/// What the layer's QuantizeLinear nodes make of its weight, by the runtime's own kernel. Undefined
/// if another node reads the weight too, or if the scales are not constants or not all the same.
Tensor learnt_codes(const Layer& layer, const graph::Model& model);

/// The first node of the main graph that takes the weight once it is dequantized, and at which
/// input.
std::optional<std::pair<const graph::Node*, size_t>> dequantized_reader(const Layer& layer,
                                                                        const Network& network);

/// Whether a layer with learnt codes gives this value, perhaps clamped or moved. A QuantizeLinear
/// on it would let a runtime fuse that layer into an integer kernel.
bool follows_trained_layer(const std::string& value, const Network& network);

/// Stores the learnt codes in place of the weight, in each layer that the plan takes out of float.
/// Their QuantizeLinear nodes go; the scales, and all other nodes, stay.
void store_learnt_codes(graph::Graph& graph, const Network& network, const Plan& plan);

}  // namespace onnxtune::quant
