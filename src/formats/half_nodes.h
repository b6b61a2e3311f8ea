#pragma once

#include "data/dataset.h"
#include "engine/engine.h"
#include "formats/search_space.h"
#include "quant/network.h"

namespace onnxtune::formats {

/// The inputs and outputs of a node that change type when it computes in half precision.
struct HalfSlots {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
};
using HalfNodes = std::map<size_t, HalfSlots>;

/// The nodes that are safe in half precision. It is forbidden for layers that are not among them.
///
/// A CPU engine computes halves in float32, which hides overflow and underflow. So safety is judged
/// from the ranges that the calibration samples give; without data, from a cautious list of
/// operators. No constant is ever clamped.
HalfNodes choose_half_nodes(const quant::Network& network, SearchSpace& space,
                            const data::Dataset* data, const engine::Engine& engine,
                            exec::Executor& executor);

}  // namespace onnxtune::formats
