#pragma once

#include "data/dataset.h"
#include "engine/engine.h"
#include "quant/network.h"

namespace onnxtune {

/// Sets `network.half_nodes`, and forbids fp16 for the layers that are not among them.
///
/// A CPU engine computes halves in float32, which hides overflow and underflow. So safety is judged
/// from the ranges that the calibration samples give; without data, from a cautious list of
/// operators. No constant is ever clamped.
void choose_half_nodes(Network& network, const Dataset* data, const Engine& engine,
                       Context& context);

}  // namespace onnxtune
