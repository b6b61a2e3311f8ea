#pragma once

#include "exec/warnings.h"
#include "graph/graph.h"
#include "graph/rewrite/passes.h"

namespace onnxtune::graph {

/// Per-channel QuantizeLinear and DequantizeLinear arrived in this opset.
constexpr int64_t kPerChannelOpset = 13;
/// And those of 16 bits in this.
constexpr int64_t kWideOpset = 21;

/// The least that makes a model loadable and its nodes addressable. No operator changes.
/// Throws InputError if the graph is malformed.
Model tidy(Model model, exec::Warnings& warnings);

/// Rewrites a tidy model into the form that the quantizer expects. If the opset cannot be raised,
/// it stays, with a warning.
Model normalize(Model model, const Evaluate& evaluate, exec::Warnings& warnings);

/// A normalised model in a later opset; nothing if it cannot be converted.
std::optional<Model> with_later_opset(const Model& model, int64_t opset);

}  // namespace onnxtune::graph
