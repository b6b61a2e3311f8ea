#pragma once

#include <optional>

#include "graph/graph.h"

namespace onnxtune::graph {

/// Whether a node draws random numbers, in any body or local function.
bool draws_noise(const Model& model);

/// How many different seeds there are.
constexpr int64_t kNoiseSeeds = 65521;

/// The model with one more input, a scalar int64 seed. What each random node gives then follows
/// from that and from the node's name, so it is the same in every quantized form of the model.
/// Nothing if it draws no noise, draws it in a Scan, or cannot be raised to the opset that this
/// takes.
std::optional<Model> with_fixed_noise(Model model);

}  // namespace onnxtune::graph
