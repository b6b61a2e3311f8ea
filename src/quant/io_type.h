#pragma once

#include <set>

#include "engine/engine.h"
#include "quant/calibrate.h"

namespace onnxtune::quant {

/// The float32 inputs and outputs of a graph.
std::set<std::string> float_interface(const graph::Graph& graph);

/// Changes every float32 input and output to `type`: half, uint8 or int8. The integer types take
/// their scale and zero point from `params`, and record them in the model's metadata.
graph::Model with_io_type(graph::Model model, DataType type, const ActivationParams& params);

/// Makes a session of such a model take and give float32 again, as `original` does.
std::unique_ptr<engine::Session> with_float_io(std::unique_ptr<engine::Session> session,
                                               const graph::Graph& original, DataType type,
                                               const ActivationParams& params);

}  // namespace onnxtune::quant
