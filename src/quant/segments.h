#pragma once

#include <functional>

#include "engine/part.h"
#include "quant/calibrate.h"

// Work on a model one segment at a time, so that time and memory do not grow with its depth.

namespace onnxtune::quant {

/// A run of the main graph's nodes.
struct Segment {
  size_t first = 0;
  size_t end = 0;
  std::vector<std::string> results;  ///< What later nodes, and the outputs, need.

  bool holds(size_t node) const { return node >= first && node < end; }
};

/// Segments with about equal weights. `graph` is the network's, with the outputs that are wanted.
std::vector<Segment> segments_of(const Network& network, const graph::Graph& graph);

/// The layers that a segment multiplies by, each with the Hessian of its input or null.
using SegmentHessians = std::vector<std::pair<size_t, const Hessian*>>;

/// As calibrate() without ranges, in one process. `take` gets every layer once, and only the
/// Hessians of one segment exist at a time. Each layer is a step of the current stage.
Workload calibrate_by_segment(const Network& network, const data::Dataset& data,
                              const engine::Engine& engine, exec::Executor& executor,
                              const std::function<void(const SegmentHessians&)>& take);

}  // namespace onnxtune::quant
