#pragma once

#include "target/partition.h"

// Cuts a quantized model into the parts that the device and the host run in turn.

namespace onnxtune::target {

/// The part that each computing node of the float model belongs to, by the node's name. No part
/// needs one with a higher number.
using PartIndex = std::unordered_map<std::string, size_t>;

struct GraphPart {
  size_t index = 0;  ///< Inputs are converted in part 0, and outputs in part SIZE_MAX.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// A node that the quantizer added goes with the latest of its sources, so that what crosses a
/// border is quantized. Decoders, and arithmetic on shapes and constants, go to each part that
/// needs them. `converts_inputs` names a part that quantizes its own inputs.
std::vector<GraphPart> cut(const graph::Graph& quantized, const PartIndex& part_index,
                           std::optional<size_t> converts_inputs = {});

/// Names its inputs and outputs as the whole does.
graph::Model model_of(const GraphPart& part, const graph::Model& whole,
                      const std::function<ValueInfo(const std::string&)>& describe);

struct PartModel {
  graph::Model model;
  std::optional<size_t> segment;  ///< None for the host.
};

/// Each segment, and what the host does between them, in an order in which they can run.
std::vector<PartModel> split_model(const graph::Model& quantized, const ShapedModel& original,
                                   const Target& target, const Partition& placed);

}  // namespace onnxtune::target
