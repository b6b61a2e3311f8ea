#pragma once

#include <set>

#include "engine/engine.h"
#include "quant/calibrate.h"

namespace onnxtune {

/// The float32 inputs and outputs of a graph.
std::set<std::string> float_interface(const Graph& graph);

/// Changes every float32 input and output to `type`: half, uint8 or int8. The integer types take
/// their scale and zero point from `params`, and record them in the model's metadata.
Model with_io_type(Model model, DataType type, const ActivationParams& params);

/// Makes a session of such a model take and give float32 again, as `original` does.
std::unique_ptr<Session> with_float_io(std::unique_ptr<Session> session, const Graph& original,
                                       DataType type, const ActivationParams& params);

}  // namespace onnxtune
